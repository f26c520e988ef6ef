//! Random linkage, against llc's objects.

use crate::difftest;

#[test]
fn objects_agree_with_llc() {
    let targets = [
        "thumbv6m-none-eabi",
        "thumbv7em-none-eabihf --features +execute-only,+long-calls",
        "thumbv7m-none-eabi --set is_pic",
        "armv7r-none-eabihf --cpu cortex-r5",
        "msp430-none-elf",
    ];
    for (index, target) in targets.iter().enumerate() {
        difftest(&format!(
            "objects --target {target} -O size,speed --seed {} --count 2",
            10 * index
        ));
    }
}
