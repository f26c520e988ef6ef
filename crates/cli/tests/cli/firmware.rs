//! Whole firmware images: booting them, debugging them and measuring them.

use crate::{Folder, repository};
use serde_json::Value;

const QEMU: &str = "timeout 60 qemu-system-arm -display none -no-reboot -kernel firmware.elf";
const SOURCE: &str = include_str!("../../../../examples/firmware/firmware.clif");

fn build(board: &str, options: &str, linker: &str) -> Folder {
    let folder = Folder::new();
    folder.ok(&format!(
        "cp '{}'/examples/firmware/* .
        for name in firmware {board}; do clif-mcu compile $name.clif {options}; done
        {linker} --fatal-warnings -T link.ld --gc-sections firmware.o {board}.o -o firmware.elf",
        repository().display()
    ));
    folder
}

pub fn json(folder: &Folder, command: &str) -> Value {
    serde_json::from_str(&folder.ok(&format!("clif-mcu {command} --json"))).unwrap()
}

#[test]
fn the_example_boots() {
    for (board, machine, options, linker) in [
        ("microbit", "microbit", "thumbv6m-none-eabi", "arm-none-eabi-ld"),
        ("microbit", "microbit", "thumbv6m-none-eabi -O none --features execute-only", "ld.lld-22"),
        ("mps2", "mps2-an385", "thumbv7m-none-eabi -O speed", "ld.lld-22"),
        (
            "mps2",
            "mps2-an386",
            "thumbv7em-none-eabihf --features long-calls,execute-only",
            "arm-none-eabi-ld",
        ),
    ] {
        let folder = build(board, &format!("--target {options}"), linker);
        let output = folder.ok(&format!("{QEMU} -machine {machine} -serial stdio"));
        assert_eq!(output, "tick 1\ntick 2\ntick 3\n", "{options}");
        if options.contains("execute-only") {
            assert!(!folder.ok("arm-none-eabi-readelf -s firmware.o").contains("$d"), "{options}");
        }
    }
}

#[test]
fn gdb_stops_at_a_line_and_walks_the_stack() {
    let line =
        |source: &str, text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    for options in ["thumbv6m-none-eabi -O none", "thumbv7m-none-eabi -O size"] {
        let folder = build("mps2", &format!("-g --target {options}"), "ld.lld-22");
        let stop = line(&String::from_utf8(folder.read("mps2.clif")).unwrap(), "call fn0(v5, v0)");
        let output = folder.ok(&format!(
            "timeout 60 gdb-multiarch -nx -batch firmware.elf -ex 'set backtrace past-main' \
                -ex 'target remote | exec {QEMU} -machine mps2-an385 -serial null -monitor none -gdb stdio -S' \
                -ex 'break mps2.clif:{stop}' -ex continue -ex backtrace -ex detach"
        ));
        let mut frames = vec![
            format!("uart_put () at mps2.clif:{stop}"),
            format!("print () at firmware.clif:{}", line(SOURCE, "call fn0(v2)")),
            format!("main () at firmware.clif:{}", line(SOURCE, "call fn1(v20)")),
            format!("reset () at firmware.clif:{}", line(SOURCE, "call fn0()")),
        ];
        // `print` has one call, so it is inlined, and keeps its lines.
        if options.ends_with("size") {
            frames[2] = frames[1].replace("print", "main");
            frames.remove(1);
        }
        let shown: Vec<_> = output.lines().filter(|line| line.starts_with('#')).collect();
        assert!(
            shown.len() >= frames.len()
                && shown.iter().zip(&frames).all(|(shown, frame)| shown.ends_with(frame)),
            "{output}"
        );
    }
}

#[test]
fn sizes_agree_with_gnu_size_and_line_tables_cost_nothing() {
    let [plain, debug] = ["", "-g"]
        .map(|option| build("mps2", &format!("--target thumbv7m-none-eabi {option}"), "ld.lld-22"));
    let flash = |folder: &Folder| {
        folder.ok("arm-none-eabi-objcopy -O binary firmware.elf flash; od -An -tx1 flash")
    };
    assert_eq!(flash(&plain), flash(&debug));

    let table = plain.ok("arm-none-eabi-size firmware.elf | tail -1");
    let [text, data, bss] = [0, 1, 2]
        .map(|column| table.split_whitespace().nth(column).unwrap().parse::<u64>().unwrap());
    let ramfunc: u64 = plain
        .ok("arm-none-eabi-size -A firmware.elf | awk '/ramfunc/ { printf $2 }'")
        .parse()
        .unwrap();
    let report = json(&plain, "size firmware.elf");
    assert_eq!(report["total"]["flash"], text + data);
    assert_eq!(report["total"]["ram"], ramfunc + data + bss);
    let symbol = |name: &str| {
        report["symbols"].as_array().unwrap().iter().find(|symbol| symbol["name"] == name).unwrap()
    };
    assert_eq!(symbol("systick")["flash"], symbol("systick")["ram"]);
    assert_eq!((&symbol("ticks")["flash"], &symbol("ticks")["ram"]), (&0.into(), &4.into()));
}

#[test]
fn the_stack_stays_within_its_bound_under_interrupts() {
    let folder = build("microbit", "--target thumbv6m-none-eabi", "ld.lld-22");
    let lowest = folder.ok(&format!("{QEMU} -machine microbit -singlestep -d cpu -D log; grep -o 'R13=[0-9a-f]*' log | sort | sed -n 1p"));
    let used = 0x2000_4000 - u64::from_str_radix(&lowest.trim()[4..], 16).unwrap();
    let report = json(&folder, "stack firmware.elf");
    let names: Vec<_> = report["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["name"].as_str().unwrap())
        .collect();
    assert_eq!(names, ["reset", "halt", "systick"]);
    assert!((32..=report["total"]["bound"].as_u64().unwrap()).contains(&used), "{used} {report}");
    assert_eq!(json(&folder, "stack firmware.o microbit.o"), report);
}

#[test]
fn an_address_gives_its_trap_code() {
    for (triple, objdump, instruction) in [
        ("thumbv7m-none-eabi", "arm-none-eabi-objdump", "udf"),
        ("msp430-none-elf", "msp430-elf-objdump", "call"),
    ] {
        for code in ["user1", "user8", "user77", "int_divz", "int_ovf"] {
            let folder =
                Folder::with("in.clif", format!("function %fail() {{\nblock0:\n trap {code}\n}}"));
            let output = folder.ok(&format!(
                "clif-mcu compile in.clif --target {triple}
                ld.lld-22 in.o -e fail --image-base=0 -Ttext=0x4000 -o image
                clif-mcu trap image $({objdump} -d image | awk -F '[ :]+' '/\\t{instruction}/ {{ print $2 }}')"
            ));
            assert!(output.starts_with(code) && output.ends_with(" in fail\n"), "{output}");
            folder.refuses("clif-mcu trap image 0x9000", &["no trap instruction at 0x9000"]);
        }
    }
}

#[test]
fn an_msp430_handler_unwinds_past_the_status_register() {
    let source = "function %tick() {\n fn0 = %mcu_interrupt()\n fn1 = %f()\nblock0:\n call fn1()\n return\n}";
    let rules = Folder::with("in.clif", source).ok(
        "clif-mcu compile in.clif --target msp430-none-elf; llvm-dwarfdump-22 --debug-frame in.o",
    );
    assert!(
        rules.contains("0x0: CFA=SP+4: PC=[CFA-2]\n")
            && rules.contains("CFA=SP+6: PC=[CFA-2], R15=[CFA-6]\n"),
        "{rules}"
    );
}
