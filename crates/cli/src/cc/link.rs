//! Running the linker, and any other program that is not clang.

use super::job::Job;
use super::{Driver, backend, lto};
use anyhow::{Result, ensure};
use std::fs;

/// Asks for the runtime library. Clang passes it on, wherever on the command line it stands.
const RUNTIME: &str = "-lclif-mcu";

pub fn run(driver: &Driver, mut job: Job) -> Result<()> {
    ensure!(
        !job.values("-plugin").any(|plugin| plugin.contains("LLVMgold")),
        "-flto needs LLD, since `{}` would run LLVM's back end: add -fuse-ld=lld",
        job.program
    );
    if job.has(RUNTIME) {
        let archive = driver.temporary("libclif-mcu.a");
        fs::write(&archive, cranelift_mcu_runtime::archive(&backend::target(driver)?)?)?;
        job.words = with_runtime(job.words, &archive);
    }
    // LLD compiles any bitcode that it meets, with or without -flto.
    let version = Job::new(&job.program, ["--version"]).output(driver)?.stdout;
    if String::from_utf8_lossy(&version).contains("LLD ") {
        job = lto::without_bitcode(driver, job)?;
    }
    job.run(driver)
}

/// Puts `archive` ahead of each other library of helpers, and last, as GNU ld never looks back.
fn with_runtime(words: Vec<String>, archive: &str) -> Vec<String> {
    let mut result = Vec::new();
    for word in words.into_iter().filter(|word| word != RUNTIME) {
        let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
        let starts = ["-lgcc", "libgcc.a", "-lmul_", "-lclang_rt.builtins", "libclang_rt.builtins"];
        if starts.iter().any(|start| name.starts_with(start)) {
            result.push(archive.into());
        }
        result.push(word);
    }
    result.push(archive.into());
    result
}
