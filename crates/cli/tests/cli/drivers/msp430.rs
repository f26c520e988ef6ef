//! TI's intrinsics and device headers, through `clif-mcu cc`.

use crate::{Folder, repository};

const CC: &str = "clif-mcu cc --target=msp430";
/// Where Debian's `msp430mcu` has TI's headers and the registers' addresses.
const DEVICES: &str = "/usr/msp430";

/// Runs `main.c` on a simulated MSP430G2553 until it returns, and gives each write to P1OUT: the
/// cycle and the value.
fn trace(source: &str, options: &str) -> Vec<(u64, u8)> {
    // TI's manual gives a generated constant the time of a register, and mspdebug that of the mode
    // that encodes it. So those in a delay come from registers here, which `main` does not use.
    let constants = || (4..).zip([1, 2, 4, 8, -1]);
    let edits: String =
        constants().map(|(r, n)| format!("s/mov #{n}, r1/mov r{r}, r1/;")).collect();
    let edits = edits + "s/(dec|sub #1,) r/sub r4, r/";
    let presets: String = constants().map(|(r, n)| format!("'set r{r} {}' ", n & 0xffff)).collect();
    let output = Folder::with("main.c", source).ok(&format!(
        "cp '{}'/examples/msp430-timer/{{start.s,g2553.ld}} .
        sed -i s/vector_10/vector_18/ g2553.ld
        {CC} -mmcu=msp430g2553 -isystem {DEVICES}/include -Werror {options} -S main.c
        sed -i -E '{edits}' main.s
        for name in start main; do msp430-elf-as -mcpu=msp430 $name.s -o $name.o; done
        msp430-elf-ld -T g2553.ld {DEVICES}/lib/ldscripts/msp430g2553/periph.x start.o main.o -o image
        timeout 60 mspdebug -n sim 'simio add timer timer' 'simio add tracer io 1000' 'prog image' {presets} \
            \"setbreak 0x$(msp430-elf-nm image | grep halt | cut -c-8)\" run 'simio info io'",
        repository().display()
    ));
    let write = |line: &str| {
        let (cycle, value) = line.split_once(": write.b => 0x0021 0x")?;
        Some((cycle.trim().parse().unwrap(), u8::from_str_radix(value.trim(), 16).unwrap()))
    };
    output.lines().filter_map(write).collect()
}

#[test]
fn a_delay_takes_exactly_its_cycles() {
    // Around each change of form, and each count that a constant generator gives.
    let edges = [3 * 0xffff + 2, 3 * 0x1_0000 + 2, 4 * 0x1_0000 + 4, 4 * 0x3_0003 + 4];
    let delays = Vec::from_iter((0..40).chain(edges.iter().flat_map(|edge| edge - 1..edge + 5)));
    let body: String =
        delays.iter().map(|it| format!("__delay_cycles({it}); P1OUT = 3;\n")).collect();
    let source = format!("#include <msp430.h>\nint main(void) {{ P1OUT = 3; {body} }}");
    for options in ["-O0", "-Oz"] {
        let writes = trace(&source, options);
        let gaps: Vec<u64> = writes.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        let measured: Vec<u64> = gaps.iter().map(|gap| gap - gaps[0]).collect();
        assert_eq!(measured, delays, "{options}");
    }
}

#[test]
fn a_handler_wakes_the_program() {
    let source = "#include <msp430.h>
        static volatile unsigned char ticks;
        __attribute__((interrupt(TIMER0_A0_VECTOR))) void tick(void) {
            P1OUT = __get_SR_register_on_exit() & 0xf8;
            if (++ticks == 1) __bis_SR_register_on_exit(SCG0);
            else if (ticks == 2) LPM1_EXIT;
            else __low_power_mode_off_on_exit(), _BIC_SR_IRQ(GIE);
        }
        int main(void) {
            ticks = 0, TACCR0 = 500, TACCTL0 = CCIE, TACTL = TASSEL_2 | MC_1;
            _BIS_SR(LPM0_bits | GIE);
            P1OUT = READ_SR & 0xf8;
            __low_power_mode_1();
            P1OUT = __get_SR_register() & 0xf8;
            return 0;
        }";
    for options in ["-O0", "-Os", "-O2 -x c++ -ffreestanding"] {
        let source =
            source.replace("int main", "#ifdef __cplusplus\nextern \"C\"\n#endif\nint main");
        let values: Vec<u8> = trace(&source, options).iter().map(|write| write.1).collect();
        assert_eq!(values, [0x18, 0x58, 0x08, 0x58, 0], "{options}");
    }
}

const VALUES: &str = r#"
    #include <intrinsics.h>
    #define CHECK(condition) if (!(condition)) return __LINE__
    static volatile unsigned long digits = 0x19999999;
    unsigned long address;
    int main(void) {
        __istate_t state;
        unsigned cast = 0x1234;
        _EINT();
        state = __get_interrupt_state();
        __disable_interrupt();
        CHECK(!(__get_SR_register() & 8));
        __set_interrupt_state(state);
        CHECK(__get_SR_register() & 8);
        __bic_SR_register(8);
        CHECK(!(__get_SR_register() & 8));
        CHECK(__swap_bytes(digits >> 16) == 0x9919);
        CHECK(__bcd_add_short(digits, 0x1235) == 0x1234);
        CHECK(__bcd_add_long(digits, digits) == 0x39999998);
        CHECK(__bcd_add_long_long(digits * 0x100000000 | 0x99999999, 1) >> 32 == 0x20000000);
        CHECK(__even_in_range(digits & 8, 14) == 8);
        CHECK(__get_SP_register() <= (unsigned)&state && (unsigned)&state - __get_SP_register() < 200);
        /* As in TI's in430.h for GCC. */
        __asm__("swpb %0" : "+r"((unsigned)cast));
        CHECK(cast == 0x3412);
    #ifdef __MSP430X__
        __op_code(0xd232);
        __data16_write_addr((unsigned)&address, digits);
        CHECK(address == 0x99999 && __data16_read_addr((unsigned)&address) == 0x99999);
        __data20_write_long(0x1fffe, digits);
        __data20_write_char(0x1ffff, 0xab);
        CHECK(__data20_read_long(0x1fffe) == 0x1999ab99 && __data20_read_char(0x20001) == 0x19);
        CHECK(__get_SR_register() & 8);
    #endif
        return 0;
    }"#;

#[test]
fn intrinsics_give_their_values() {
    for (cpu, options) in [
        ("msp430", "-O0 -std=c89 -pedantic -Wall -Wextra -Wno-long-long"),
        ("msp430", "-O2 -save-temps"),
        ("msp430x", "-O0"),
        ("msp430x", "-Os"),
    ] {
        Folder::with("main.c", VALUES).ok(&format!(
            "{CC} -mcpu={cpu} {options} -Werror -c main.c
            clif-mcu run main.o --target msp430-none-elf --cpu {cpu}"
        ));
    }
}

#[test]
fn misuse_is_an_error() {
    for (body, message) in [
        (
            "__bic_SR_register_on_exit(16);",
            "`_on_exit` intrinsic in C, is outside an interrupt handler",
        ),
        ("__get_SR_register_on_exit();", "is outside an interrupt handler"),
        ("__delay_cycles(n);", "`__delay_cycles` in C, needs a constant"),
        ("__data20_read_char(n);", "msp430x"),
    ] {
        Folder::with("t.c", format!("void wait(int n) {{ {body} }}"))
            .refuses(&format!("{CC} -Os -c t.c"), &["t.c", "`wait`", message]);
    }
}

#[test]
fn the_headers_stay_out_of_the_way() {
    let folder = Folder::with(
        "t.c",
        "void f(int x) { if (x) __delay_cycles(20); else __delay_cycles(30); }",
    );
    folder.write("script.in", "ENTRY(START)");
    assert_eq!(folder.ok(&format!("{CC} -E -P -x c -DSTART=a script.in")).trim(), "ENTRY(a)");
    // Preprocessed text compiles too, and the files that an object depends on are still there.
    folder.ok(&format!(
        "{CC} -E t.c -o t.i; {CC} -Oz -c t.i; {CC} -fsyntax-only t.c
        {CC} -Oz -MD -c t.c; make -q -f t.d t.o"
    ));
}
