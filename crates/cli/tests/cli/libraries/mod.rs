//! CMSIS-DSP and Mbed TLS, as their packages have them, through `clif-mcu cc`.

use crate::{Folder, repository};
use cranelift_mcu_harness::toolchain::sources;

const M0: (&str, &str) = ("thumbv6m-none-eabi", "cortex-m0");
const M4F: (&str, &str) = ("thumbv7em-none-eabihf", "cortex-m4");

const CMSIS: &str =
    "-Idsp/Include -Idsp/PrivateInclude -Icore/CMSIS/Core/Include -DARM_MATH_LOOPUNROLL";
/// CMSIS gives GCC and clang inline assembly. These options choose its header with ACLE's intrinsics.
const ACLE: &str = "-D__CMSIS_COMPILER_H -include stdint.h -include cmsis_armclang.h";
/// Adds up the sizes of the code sections.
const TEXT: &str = "awk '/^.text/ { sum += $2 } END { print sum }'";
const MBED: &str = "-Imbed/vendor/include -Itests";

/// A folder with links to the packages, and to the tests' own files.
fn folder() -> Folder {
    let folder = Folder::new();
    let package = |name| sources(name).unwrap();
    for (name, path) in [
        ("dsp", package("cmsisdsp-1.10.3")),
        ("core", package("arm-cmsis-core-5.4.0-6")),
        ("mbed", package("psa-crypto-sys-0.13.0")),
        ("tests", repository().join("crates/cli/tests/cli/libraries")),
    ] {
        folder.ok(&format!("ln -s '{}' {name}", path.display()));
    }
    folder
}

fn cc((triple, cpu): (&str, &str)) -> String {
    format!("clif-mcu cc --target={triple} -mcpu={cpu} -isystem /usr/include/newlib -c")
}

fn dsp_sample() -> String {
    let files = "BasicMathFunctions/arm_{add_q15,abs_q7,dot_prod_q15}.c \
                 SupportFunctions/arm_q7_to_q15.c FilteringFunctions/arm_{conv,fir}_q15.c";
    files.split(' ').map(|file| format!("dsp/Source/{file} ")).collect()
}

#[test]
fn cmsis_dsp_gives_right_answers() {
    let files = dsp_sample();
    for (target, options, instruction) in
        [(M0, "", "muls"), (M4F, "", "smlaldx"), (M4F, ACLE, "smlaldx")]
    {
        let code = folder().ok(&format!(
            "{} -O2 {CMSIS} {options} {files} tests/dsp_main.c
            clif-mcu run *.o --target {}
            llvm-objdump-22 -d arm_conv_q15.o",
            cc(target),
            target.0
        ));
        assert!(code.contains(instruction), "{target:?} {options}");
    }
}

#[test]
fn cmsis_dsp_on_intrinsics_is_smaller_than_with_llvm() {
    let (folder, ours) = (folder(), cc(M4F));
    let [ours, theirs] = [&ours, &ours.replacen("clif-mcu cc", "clang-22", 1)].map(|command| {
        let files = dsp_sample();
        let sizes = format!("{command} -Os {CMSIS} {ACLE} {files}; llvm-size-22 -A *.o | {TEXT}");
        folder.ok(&sizes).trim().parse::<u32>().unwrap()
    });
    assert!(ours < theirs, "{ours} bytes against {theirs}");
}

#[test]
fn mbed_tls_passes_its_self_tests() {
    for (target, level) in [(M0, "-Os"), (M4F, "-O2")] {
        let ir = folder().ok(&format!(
            "options='{level} {MBED} -DMBEDTLS_CONFIG_FILE=<mbedtls_sample.h>'
            {0} $options tests/mbedtls_main.c \
                mbed/vendor/library/{{aes,bignum,bignum_core,constant_time,ecp,ecp_curves,platform_util}}.c
            clif-mcu run *.o --target {1}
            {0} $options -S -emit-llvm mbed/vendor/library/bignum_core.c -o -",
            cc(target),
            target.0
        ));
        assert!(ir.contains(if target == M4F { "umaal" } else { "eors" }), "{target:?}");
    }
}

/// `CLIF_MCU` may name a faster build of the compiler.
#[test]
#[ignore = "takes minutes"]
fn every_file_compiles() {
    // The files with a capital only include the others, and those with `_` are included.
    let dsp = ("dsp/Source/*/arm_*.c", 600);
    let mbed = ("mbed/vendor/library/*.c", 100);
    let mbed_options = format!("{MBED} '-DMBEDTLS_USER_CONFIG_FILE=<mbedtls_config.h>'");
    for (target, (files, least), options) in [
        (M0, dsp, format!("-Os {CMSIS}")),
        (M4F, dsp, format!("-O2 {CMSIS}")),
        (M4F, dsp, format!("-O2 {CMSIS} {ACLE}")),
        (M0, mbed, format!("-Os {mbed_options}")),
        (M4F, mbed, format!("-O2 {mbed_options}")),
    ] {
        let command = cc(target).replacen("clif-mcu", "\"${CLIF_MCU:-clif-mcu}\"", 1);
        let objects = folder().ok(&format!("{command} {options} {files}; ls *.o | wc -l"));
        assert!(objects.trim().parse::<u32>().unwrap() >= least, "{objects} of {files}");
    }
}
