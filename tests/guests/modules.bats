# The names of a kernel module's functions. brd is the driver of RAM disks.
load guest

WORK='dd if=/dev/zero of=/dev/ram0 bs=4k count=3000 oflag=direct'

@test "a module that is loaded during the recording is named" {
	guest_module brd && guest 'rmmod brd'
	guest "pfx-record -g sh -c 'insmod \$(find /lib/modules -name brd.ko); $WORK' | pfx-symbolize" >samples
	columns callchain samples | all_match brd_submit_bio 'submit_bio.*;brd_submit_bio'
}

@test "a module's functions are named on another host, after it is unloaded" {
	guest 'rmmod brd || true' && guest_module brd
	guest "pfx-record -g $WORK; rmmod brd" >raw
	chains raw | all_match brd_submit_bio 'submit_bio.*;brd_submit_bio'
	pfx-symbolize -q raw | pfx-fmt | all_match ' brd_submit_bio' '\\(.brd.\\)$'
}
