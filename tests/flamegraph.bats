# The flame graph: the tree that it carries, its plain picture, and its page in two browsers.
load helpers

LONG='std::_Rb_tree<int,std::pair<int,long>,std::less<int>,std::allocator<int>>::_M_insert<int>(int)'

# graph NAME OPTION...: makes NAME.svg and NAME.folded.
graph() {
	pfx-fmt --format folded -o "$1.folded" "${@:2}"
	pfx-fmt -o "$1.svg" --title '<b>&]]>' "${@:2}"
}

# Reads lines of MILLISECONDS STACK.
stream_of() { awk '{ print 1, "cpu-clock app", $1 * 1000000, $2 }' | tool make_stream; }

small_graphs() {
	stream_of >small <<-END
		3 main;parse;lex
		1 main;parse;check
		3.5 main;emit;$LONG
		2.5 main;z]]></script><script>alert("&")</script>
	END
	stream_of >before <<-END
		1 main;parse;lex
		1 main;parse;check
		1.5 main;gone
		3.5 main;emit;$LONG
		2.5 main;z]]></script><script>alert("&")</script>
	END
	stream_of >recursive <<-END
		1 main;a;walk;visit;walk;${LONG//long/char}
		3 main;b;walk;$LONG
	END
	graph recursive recursive
	graph recursive-reversed --reverse recursive
	graph small small
	graph reversed --reverse small
	graph change --baseline before small
}

# Most boxes are far narrower than a pixel, and the hottest function has only such boxes.
large_graph() {
	"$PYTHON" - <<-'END' | tool make_stream >large
		import random
		random.seed(1)
		names = [f"f{i}" for i in range(60)] + ["recurse"] * 12 + ["[unknown]", "a.c", "abc", "call"]
		for event, count in ("cpu-clock", 6000), ("cycles", 500):
		    for _ in range(count):
		        stack = random.choices(names, k=random.randint(1, 9))
		        stack += ["scattered"] * (random.random() < 0.46)
		        print(1, event, "app", random.choice([250000, 250000, 777777]), ";".join(stack))
		for i in range(12):
		    print(1, "cpu-clock app 10", f"main;tiny;callee{i:02}")
	END
	graph large large
}

@test "a flame graph carries every stack with its exact weights" {
	small_graphs && large_graph
	for name in small reversed change large; do tool flame_stacks $name.svg | same_as $name.folded; done
	(($(sed -n '/^<event/p' large.svg | wc -c) < $(wc -c <large.folded) / 3))
}

# bats test_tags=check
@test "a flame graph is a picture without its script" {
	small_graphs
	has "$(cat small.svg)" '<title>parse (user, 4.00ms, 40.00%)</title><rect x="423.0" y="78" width="471.0"'
	has "$(cat small.svg)" '>_Rb_tree::_M_insert</text>'
	lacks "$(cat small.svg)" 'Open this file'
	has "$(grep '<title>lex ' change.svg)" 'was 1.00ms)'
	has "$(grep '<title>lex ' change.svg)" 'fill="#ef8b7d"'
	has "$(grep '<title>check ' change.svg)" 'fill="#e4e1db"'
	stream_of </dev/null | pfx-fmt -q -o empty.svg
	has "$(cat empty.svg)" ': no samples<'
}

# bats test_tags=check
@test "a narrow box shows the telling part of a name" {
	while read -r label name; do
		printf '1 %s\n9 z\n' "$name" | stream_of | sed 's/_as_/ as /; s/_node:/ node:/' | pfx-fmt -o flame.svg
		has "$(grep '10.00%' flame.svg)" ">$label</text>"
	done <<-'END'
		ModuleInline…run llvm::ModuleInlinerWrapperPass::run(llvm::Module&)
		Map::operator&lt;&lt; container::Map<Key<int>,int>::operator<<(int)
		query::execute rustc_query_impl::query::execute::<Cache<u32>>::{closure#0}
		Parser::next <syntax::Parser<T>_as_core::iter::Iterator>::next
		(*conn).serve github.com/someone/net/http.(*conn).serve.func1
		read_settings read_settings@@LIBRARY_2.34
		JS:*parse JS:*parse_node:internal/modules/loader:12:3
		expand_call expand_call.constprop.0.isra.0
		[libLL…+0x27180] [libLLVM.so.19+0x27180]
	END
}

@test "a person can use the flame graph in Chromium" {
	needs chromium chromedriver && small_graphs && large_graph
	tool flame_user chromium
}

@test "a person can use the flame graph in Firefox" {
	needs firefox-esr && small_graphs && large_graph
	tool flame_user firefox
}
