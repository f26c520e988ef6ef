//! Whole projects, built by `clif-mcu cc` and by cargo.

mod cargo;
mod cc;
mod clang_options;
mod msp430;

use crate::Folder;

/// Checks that LLVM's back end, which signs its objects with the front end's name, made no part of a file.
#[track_caller]
fn assert_ours(folder: &Folder, file: &str) {
    let comments = folder.ok(&format!("llvm-readelf-22 --string-dump=.comment {file} 2>&1"));
    assert!(!comments.contains("clang version") && !comments.contains("rustc version"), "{file}");
}
