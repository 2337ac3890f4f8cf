# SVE, which the emulated CPU has. The size of a frame that holds vectors depends on the register VG.
load ../guest

@test "a stack is unwound through an SVE frame, and a software event does without VG" {
	cat >vectors.c <<-'END'
		#include <arm_sve.h>
		__attribute__((noinline)) void leaf(void) { for (volatile int i = 0; i < 20000000; i++); }
		__attribute__((noinline)) void holder(void) { volatile svint32_t v = svdup_s32(1); leaf(); v = v; }
		int main(void) { holder(); return 0; }
	END
	guest_cc vectors -O2 -march=armv8-a+sve -fomit-frame-pointer vectors.c
	guest 'pfx-record -q -e cycles:u --call-graph dwarf ./vectors | pfx-symbolize -q' |
		columns callchain | all_match 'leaf$' 'main;holder;leaf$'
	guest 'pfx-record -q -e cpu-clock:u --call-graph dwarf ./vectors | pfx-symbolize -q' |
		columns callchain | all_match 'leaf$' 'holder;leaf$'
}
