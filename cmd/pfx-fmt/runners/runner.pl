# Runs a Perl script that was written for perf script -s. pfx-fmt starts it; see script.c.

# First, so that the script sees none of the variables below, and its own `shift` takes from @ARGV.
BEGIN {
    # The first Ctrl-C, as pfx-fmt does.
    $SIG{INT} = sub { $SIG{INT} = 'DEFAULT' }
      if (shift() // '') eq 'outlive';
    $0 = shift // $0;

    # perf builds this module into itself.
    package Perf::Trace::Context;
    require Exporter;
    our @ISA    = ('Exporter');
    our @EXPORT = qw(common_pc common_flags common_lock_depth);
    $INC{'Perf/Trace/Context.pm'} = __FILE__;
    sub common_pc         { return Pfx::common_field('common_preempt_count') }
    sub common_flags      { return Pfx::common_field('common_flags') }
    sub common_lock_depth { return Pfx::common_field('common_lock_depth') }
}

# Once they are open, no program that the script starts inherits them and keeps pfx-fmt waiting.
open my $stream,  '<&=:raw', 3 or die "cannot read the samples: $!\n";
open my $answers, '>&=:raw', 6 or die "cannot answer pfx-fmt: $!\n";
do($0 =~ m{^/} ? $0 : "./$0");
die $@ if $@;

package Pfx;
use strict;
use warnings;

use constant {
    HOST          => 1,
    EVENT         => 2,
    STRING        => 3,
    THREAD        => 4,
    MODULE        => 5,
    SYMBOL        => 6,
    SITE          => 7,
    LOCATION      => 8,
    SAMPLES       => 9,
    WATERMARK     => 12,
    RESET         => 13,
    END_OF_STREAM => 14,
    FACT          => 32768,
    FRAMES        => 0,
    ID            => 6,
    ADDRESS       => 8,
    PAYLOAD       => 22,
    HEAD_SIZE     => 32,
    PAYLOAD_MAX   => 65536,
};

# The flags of a tracepoint's field.
use constant { SIGNED => 1, DYNAMIC => 2, RELATIVE => 4, COMMON => 8, MAY_BE_TEXT => 16 };

my (@big_endian, @events, @strings, @threads, @modules, @symbols, @sites, @locations);
our ($sample, $event);    # that is being handled

sub reset_tables {
    @$_ = (undef) for \@strings, \@threads, \@modules, \@symbols, \@sites, \@locations;
    return;
}

sub function { return main->can($_[0]) }

sub parts {
    my @parts;
    for (my ($at, $word) = HEAD_SIZE ; $at < length $sample ; $at += 4 + ($word >> 8)) {
        $word = unpack 'V', substr $sample, $at, 4;
        $parts[ $word & 0xff ] = substr $sample, $at + 4, $word >> 8;
    }
    return @parts;
}

sub common_field {
    my $template = $event->{common}{ $_[0] } or return -1;
    return unpack $template, (parts())[PAYLOAD] // '';
}

# Like perf, this gives 0 for an array of numbers.
sub add_field {
    my ($described, $order, $name, $offset, $size, $flags) = @_;
    $_ > PAYLOAD_MAX and $_ = PAYLOAD_MAX for $offset, $size;
    my $number = { 1 => 'C', 2 => "S$order", 4 => "L$order", 8 => "Q$order" }->{$size} // '';
    my $is_string = $flags & MAY_BE_TEXT;

    $number = lc $number if $flags & SIGNED && !($flags & DYNAMIC);
    if ($flags & COMMON) {
        $described->{common}{$name} = "\@$offset $number";
        return;
    }
    my $index      = $described->{count}++;
    my $is_dynamic = $is_string && $flags & DYNAMIC;
    push @{ $described->{dynamic} }, [ $index, $flags & RELATIVE ? $offset + $size : 0 ]
      if $is_dynamic;

    # There is no letter for "nothing": '@0 .' gives the position, which is 0.
    $described->{template} .=
        $is_string && !$is_dynamic ? " \@$offset Z" . ($size || '*')
      : $number                    ? " \@$offset $number"
      :                              ' @0 .';
    $described->{size} = $offset + $size if $offset + $size > $described->{size};
    return;
}

sub add_event {
    my ($number, $host, $name, $attr, undef, undef, undef, $system, $format, @fields) =
      unpack 'V V Z* V/a Z* V Z* Z* Z* V/(Z* V V x2 C)', shift;
    my $described = $events[$number] =
      { attr => $attr, count => 0, size => 8, template => '', dynamic => [] };
    my ($tracepoint) = $format =~ /^name: (.*)/ or return;
    my $order = $big_endian[$host] ? '>' : '<';

    add_field($described, $order, splice @fields, 0, 4) while @fields;
    $described->{template} = ($described->{common}{common_pid} // '@0 .') . $described->{template};
    $described->{name}     = "${system}::$tracepoint";
    my ($package, $handler) = map { s/\W|^(?=\d)/_/gr } $system, $tracepoint;
    $described->{handler} = UNIVERSAL::can($package, $handler) || function('trace_unhandled');
    return;
}

sub add_site {
    my ($module, $symbol, @inlined) = unpack 'V V x25 v/(V x8)', shift;
    push @sites, [ $modules[$module], $symbols[$symbol], [ map { $strings[$_] } @inlined ] ];
    return;
}

sub callchain {
    my @chain;
    for my $location (@locations[ unpack 'V*', shift ]) {
        my ($address, $site) = @$location;
        my ($module, $symbol, $inlined) = @$site;
        push @chain,
          {
            ip => $address,
            $module ? (dso => $module) : (), $symbol ? (sym => { %$symbol, name => $_ }) : ()
          }
          for @$inlined, $symbol && $symbol->{name};
    }
    return \@chain;
}

# perf passes its own structures as they lie in memory. These have the fields that scripts unpack.
sub call_process_event {
    my ($handler, $parts, $thread, $location, $cpu, $time, $period) = @_;
    my ($ip, undef, $mode) = @{ $locations[$location] };
    my $payload = $parts->[PAYLOAD] // '';
    my ($address, $id) = map { unpack 'Q', $_ // pack 'Q', 0 } @$parts[ ADDRESS, ID ];
    my $start = pack 'Q l l Q', $ip, @{ $threads[$thread] }[ 1, 2 ], $time;
    my $rest  = pack 'Q8 l L',  $address, $id, ~0, $period, 0, 0, 0, 0, $cpu, length $payload;

    $handler->(
        pack('L S S', 9, $mode, 8 + length $start) . $start,
        $event->{attr}, $start . $rest, $payload
    );
    return;
}

sub take_sample {
    my ($process_event) = @_;
    my ($thread, $location, $cpu, $time, $period) = unpack 'x4 V V x2 s Q Q', $sample;
    my @parts = parts();
    my $payload = $parts[PAYLOAD] // '';
    if (my $handler = $event->{handler}) {
        my $short = $event->{size} - length $payload;
        my ($pid, @values) = unpack $event->{template}, $payload . "\0" x ($short > 0 && $short);
        $values[ $_->[0] ] = unpack 'Z*',
          substr($payload, $_->[1] + ($values[ $_->[0] ] & 0xffff)) // ''
          for @{ $event->{dynamic} };

        # A payload comes last, so in a sample of the same size it lies where this one does.
        my $at = length($sample) - length($payload) - 4;
        $event->{shortcuts}[ length $sample ] = "x4 V x6 s Q \@$at V ($event->{template})"
          if $short <= 0 && !$parts[FRAMES] && !@{ $event->{dynamic} } && !$process_event;
        $event->{payload_word} = PAYLOAD | length($payload) << 8;
        use integer;
        $handler->(
            "$event->{name}", 1, $cpu, $time / 1_000_000_000, $time % 1_000_000_000, $pid,
            "$threads[$thread][0]", $parts[FRAMES] ? callchain($parts[FRAMES]) : [], @values
        );
    }
    call_process_event($process_event, \@parts, $thread, $location, $cpu, $time, $period)
      if $process_event;
    return;
}

sub take_batch {
    my ($batch) = @_;
    my $process_event = function('process_event');
    use integer;

    # Each sample starts with its size.
    for $sample (unpack '(V X4 /a)*', $batch) {
        $event = $events[ unpack 'x12 v', $sample ];
        my ($thread, $cpu, $time, $word, $pid, @values) =
          unpack $event->{shortcuts}[ length $sample ] // '', $sample;
        if (!$word || $word != $event->{payload_word}) {
            take_sample($process_event);
            next;
        }
        $event->{handler}->(
            "$event->{name}", 1, $cpu, $time / 1_000_000_000, $time % 1_000_000_000, $pid,
            "$threads[$thread][0]", [], @values
        );
    }
    return;
}

sub take_fact {
    my ($kind, $number, @arguments) = unpack '(Z*)5', shift;
    my $define = $kind =~ /^define_/ && function($kind);
    $define->($events[$number]{name}, @arguments) if $define;
    return;
}

my %takers = (
    HOST,
    sub { my ($number, $flags) = unpack 'V V', shift; $big_endian[$number] = $flags & 1 },
    EVENT,
    sub {
        my ($number) = unpack 'V', $_[0];
        add_event(@_);
        syswrite $answers, $events[$number]{handler} || function('process_event') ? "\1" : "\0";
    },
    STRING,
    sub { push @strings, shift },
    THREAD,
    sub {
        my ($pid, $tid, $name) = unpack 'x4 l l V', shift;
        push @threads, [ $strings[$name] // '', $pid, $tid ];
    },
    MODULE,
    sub { push @modules, unpack 'x5 Z*', shift },
    SYMBOL,
    sub {
        my %symbol;
        (my $name, @symbol{qw(start end binding)}) = unpack 'V Q Q C', shift;
        push @symbols, { %symbol, name => $strings[$name] };
    },
    SITE,
    \&add_site,
    LOCATION,
    sub {
        my ($address, $site, $mode) = unpack 'Q V C', shift;
        push @locations, [ $address, $sites[$site], $mode ];
    },
    SAMPLES,
    \&take_batch,
    WATERMARK,
    sub { local $| = 1 },
    RESET,
    \&reset_tables,
    FACT,
    \&take_fact,
);

sub read_exactly {
    my ($size) = @_;
    read($stream, my $bytes, $size) == $size or exit 1;    # pfx-fmt is gone
    return $bytes;
}

reset_tables();
read_exactly(12);
$_->() for function('trace_begin') // ();
while (my ($type, $size) = unpack 'V V', read_exactly(8)) {
    last if $type == END_OF_STREAM;
    my $body = read_exactly($size);
    $takers{$type}->($body) if $takers{$type};
}
$_->() for function('trace_end') // ();
