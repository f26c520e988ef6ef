//! The commands in the manual, and the example builds. Rust samples are run as doctests.

use crate::{Folder, repository};
use std::path::{Path, PathBuf};
use std::{env, fs};

const WALKTHROUGH: &str = "docs/walkthrough.md";

/// A folder with the parts of the repository that samples use.
fn checkout() -> Folder {
    let folder = Folder::new();
    let from = repository();
    folder.ok(&format!(
        "tar -C '{}' --exclude=target -c examples filetests crates/wasm-loader/include | tar -x",
        from.display()
    ));
    folder
}

/// Runs a page's `sh` blocks in order. A block such as `c file=main.c` is saved for them first.
/// A block marked `text output` is what the one before it prints, and `BLESS=1` rewrites it.
fn run_samples(page: &Path) -> usize {
    let (text, folder) = (fs::read_to_string(page).unwrap(), checkout());
    let mut parts = Vec::from_iter(text.split("\n```").map(String::from));
    let (mut count, mut printed) = (0, String::new());
    for block in parts.iter_mut().skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = info.split_once(" file=") {
            folder.write(name, format!("{body}\n"));
        } else if info == "sh" {
            printed = folder.ok(&body.replace("cargo run --bin clif-mcu --", "clif-mcu"));
            count += 1;
        } else if info == "text output" {
            let is_right = body == printed.trim_end() || env::var_os("BLESS").is_some();
            assert!(is_right, "{} has\n{body}\nand not (BLESS=1)\n{printed}", page.display());
            *block = format!("{info}\n{}", printed.trim_end());
        }
    }
    let blessed = parts.join("\n```");
    if blessed != text {
        fs::write(page, blessed).unwrap();
    }
    count
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

#[test]
fn the_commands_in_the_manual_work() {
    let others = pages().filter(|page| !page.ends_with(WALKTHROUGH));
    let count: usize =
        others.chain([repository().join("README.md")]).map(|page| run_samples(&page)).sum();
    assert!(count > 0);
}

#[test]
fn the_walkthrough_shows_what_the_compiler_does() {
    assert!(run_samples(&repository().join(WALKTHROUGH)) > 0);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    for page in pages() {
        let link = format!("(docs/{})", page.file_name().unwrap().display());
        assert!(readme.contains(&link), "the README lacks {link}");
    }
}

#[test]
fn the_build_script_example_boots() {
    // The example's users have `core` from rustup. Here it is built from source, and kept.
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust/thumbv7m-none-eabi");
    checkout().ok(&format!(
        "examples/rust/emit-ir thumbv7m-none-eabi examples/rust/report.rs '{kept}'
        cd examples/build-script
        CARGO_ENCODED_RUSTFLAGS=--sysroot=$(echo '{kept}'/rustc-$(rustc --version | cut -d ' ' -f 2)) \
            timeout 300 cargo run --release --offline",
        kept = kept.display()
    ));
}
