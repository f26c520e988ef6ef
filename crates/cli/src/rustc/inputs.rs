//! Finding the bitcode of Rust's objects.

use crate::driver::lto::archive::{self, Member};
use crate::driver::{Session, file_name};
use anyhow::{Context, Result};
use object::{Object, ObjectSection};

/// Whether a name is one that rustc gives the objects of a crate.
///
/// Those of `compiler_builtins` do not count. Code comes to call them only as it is compiled, so they
/// take no part in any link-time optimisation, and the runtime library goes ahead of them.
fn is_rust(name: &str) -> bool {
    name.ends_with(".rcgu.o") && !name.starts_with("compiler_builtins-")
}

/// Puts each Rust object's bitcode in its place. Gives whether any needed that.
pub fn expose(file: &str, members: &mut [Member]) -> Result<bool> {
    let mut has_changed = false;
    for member in members.iter_mut().filter(|member| !member.is_bitcode()) {
        if is_rust(member.name.as_deref().unwrap_or(file_name(file))) {
            let object = object::File::parse(&*member.contents)?;
            let section = object.section_by_name(".llvmbc").with_context(|| {
                format!("`{file}` has only LLVM's machine code: build that crate with clif-mcu too")
            })?;
            member.contents = section.data()?.to_vec();
            has_changed = true;
        }
    }
    Ok(has_changed)
}

/// What stands for a word of the linker's command line, so that all Rust code is bitcode.
pub fn as_bitcode(session: &Session, word: &str) -> Result<String> {
    if word.starts_with('-') || !(word.ends_with(".rlib") || is_rust(file_name(word))) {
        return Ok(word.into());
    }
    let mut members = Member::all(word)?;
    match (expose(word, &mut members)?, &members[..]) {
        (false, _) => Ok(word.into()),
        (true, [Member { name: None, contents }]) => session.write(word, contents),
        (true, _) => session.write(word, archive::write(members)?),
    }
}
