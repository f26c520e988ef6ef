//! Intrinsics and inline assembly, from C and from `.clif`, run on the simulators.

use crate::{Folder, M3};

const ON_CORTEX_M: &str = r#"
    #define CHECK(condition) if (!(condition)) return __LINE__
    static unsigned primask(void) { unsigned mask; __asm volatile("MRS %0, PRIMASK" : "=r"(mask)); return mask; }
    volatile unsigned seed = 0x12345678, calls;
    void SVC_Handler(void) { calls++; }
    int main(void) {
        __asm volatile("cpsid i" ::: "memory");
        CHECK(primask() == 1);
        __asm volatile("msr primask, %0\n\tisb 0xF" :: "r"(0) : "memory");
        CHECK(primask() == 0);
        __asm volatile("svc %0" :: "i"(7) : "memory");
        CHECK(calls == 1);

        unsigned a = seed, b = seed, turns = 0, count = seed & 15;
        __asm("rev16 %0, %1" : "=l"(b) : "l"(a));
        CHECK(b == 0x34127856 && a == seed);
        __asm volatile("1: adds %0, #3 \n subs %1, #1 \n bne 1b" : "+l"(turns), "+l"(count) :: "cc");
        CHECK(turns == 24 && count == 0);
        __asm("movs %0, #1 \n movs r0, #2 \n movs r4, #3 \n adds %0, %0, %1" : "=&l"(b) : "l"(a) : "r0", "r4", "cc");
        CHECK(b == a + 1);
        register unsigned fixed __asm("r2") = a;
        __asm volatile("adds r2, #5" : "+r"(fixed) :: "cc");
        CHECK(fixed == a + 5);
    #if __ARM_ARCH_ISA_THUMB == 2
        __asm volatile("ldrex %1, %2 \n add %1, #1 \n strex %0, %1, %2" : "=&r"(turns), "=&r"(b), "+Q"(calls));
        CHECK(turns == 0 && calls == 2);
        static volatile unsigned char byte = 200;
        CHECK(__builtin_arm_strex(__builtin_arm_ldrex(&byte) + 100, &byte) == 0 && byte == 44);
        CHECK(__builtin_arm_ssat(a, 8) == 127);
        __builtin_arm_dsb(15), __builtin_arm_nop();
    #endif
    #if __ARM_FP
        CHECK(__builtin_arm_uqadd8(a, 0xf0f00101) == 0xffff5779);
        float root = calls * 8;
        __asm("vsqrt.f32 %0, %0" : "+t"(root));
        CHECK(root == 4);
    #endif
        return 0;
    }"#;

const ON_MSP430: &str = r#"
    #define CHECK(condition) if (!(condition)) return __LINE__
    static unsigned status(void) { unsigned bits; __asm volatile("mov SR, %0" : "=r"(bits)); return bits; }
    volatile unsigned seed = 0x1234;
    int main(void) {
        __asm volatile("nop { bis.w %0, SR { nop" :: "ri"(8));
        CHECK(status() & 8);
        __asm volatile("dint { nop");
        CHECK(!(status() & 8));
        unsigned a = seed, count = 5;
        __asm("swpb %0" : "+r"(a));
        CHECK(a == 0x3412);
        __asm volatile("1: incd %0 \n dec %1 \n jnz 1b" : "+m"(seed), "+r"(count));
        CHECK(seed == 0x123e);
        return 0;
    }"#;

#[test]
fn inline_assembly_from_c() {
    for (triple, source) in [
        ("thumbv6m-none-eabi", ON_CORTEX_M),
        ("thumbv7m-none-eabi", ON_CORTEX_M),
        ("thumbv7em-none-eabihf", ON_CORTEX_M),
        ("msp430-none-elf", ON_MSP430),
    ] {
        Folder::with("in.c", source).ok(&format!(
            "clang-22 --target={triple} -O2 -S -emit-llvm in.c
            for level in none size speed; do clif-mcu run in.ll --target {triple} -O $level; done
            clif-mcu compile in.ll --target {triple} --emit asm -o in.s
            clang-22 --target={triple} -c in.s
            clif-mcu run in.o --target {triple}"
        ));
    }
}

#[test]
fn what_a_cpu_lacks_is_an_error_at_its_line() {
    for (name, message) in [
        ("mcu_read_basepri() -> i32", "`mcu_read_basepri` is not available on cortex-m0"),
        ("mcu_cycle_counter() -> i32", "not available"),
        ("mcu_wfi() -> i32", "cannot have the signature"),
        ("mcu_asm_clz_S0C_S0WEr() -> i32", "`clz r0, r0`"),
    ] {
        let source = format!(
            "function %f() -> i32 {{\n fn0 = %{name}\nblock0:\n v0 = call fn0()\n return v0\n}}"
        );
        Folder::with("in.clif", source).refuses(
            "clif-mcu compile in.clif --target thumbv6m-none-eabi",
            &["in.clif:4", message],
        );
    }
}

#[test]
fn a_handler_cannot_be_called() {
    let handler = "function %tick() {\n fn0 = %mcu_interrupt()\nblock0:\n return\n}\n";
    let caller = "function %main() {\n fn0 = %tick()\nblock0:\n call fn0()\n return\n}\n";
    for source in [[handler, caller], [caller, handler]] {
        Folder::with("in.clif", source.concat()).refuses(
            &format!("clif-mcu compile in.clif {M3}"),
            &["`main` calls the interrupt handler `tick`"],
        );
    }
}
