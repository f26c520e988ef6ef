//! What an object tells a linker, as lines of text that two compilers should agree on.

use anyhow::{Context, Result};
use object::read::elf::{ElfFile32, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionIndex, elf};
use std::collections::{BTreeSet, HashMap};

type File<'a> = ElfFile32<'a, LE>;

/// Arm's attributes that tell of the compiler's goal, or allow instructions that neither writes.
const UNCHECKED_TAGS: [u64; 3] = [30, 42, 68];
/// Arm's attributes whose value is text: the CPU's names, and the ABI's version.
const TEXT_TAGS: [u64; 3] = [4, 5, 67];

pub fn of(bytes: &[u8]) -> Result<BTreeSet<String>> {
    let file = File::parse(bytes)?;
    let groups = groups(&file)?;
    let describe = |index| describe_section(&file, &groups, index);
    let mut facts = BTreeSet::new();
    // The generator's names begin with `g_`. Mapping symbols and helpers are each compiler's own.
    for symbol in file.symbols().filter(|it| it.name().is_ok_and(|name| name.starts_with("g_"))) {
        let raw = symbol.elf_symbol();
        let place = match symbol.section_index() {
            // A group's signature, which has no place that matters.
            Some(_) if raw.st_type() == elf::STT_NOTYPE => continue,
            Some(index) => describe(index)?,
            None if symbol.is_common() => format!("common, aligned to {}", raw.st_value.get(LE)),
            None => "undefined".into(),
        };
        let size = (raw.st_type() == elf::STT_OBJECT).then(|| symbol.size());
        facts.insert(format!(
            "{}: binding {}, visibility {}, type {}, size {size:?}, {place}",
            symbol.name()?,
            raw.st_bind(),
            raw.st_visibility(),
            raw.st_type(),
        ));
    }
    for section in file.sections() {
        let header = section.elf_section_header();
        match header.sh_type(LE) {
            elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY => {
                facts.insert(format!("{} bytes {}", section.size(), describe(section.index())?));
            }
            elf::SHT_REL | elf::SHT_RELA => {
                let subject = header.info_link(LE);
                if groups.get(&section.index()) != groups.get(&subject) {
                    facts.insert(format!("`{}` is outside its subject's group", section.name()?));
                }
            }
            elf::SHT_ARM_ATTRIBUTES => {
                for vendor in header.attributes(LE, bytes)?.subsections()? {
                    for scope in vendor?.subsubsections() {
                        let mut reader = scope?.attributes();
                        while let Some(tag) = reader.read_tag()? {
                            let is_arm = file.architecture() == object::Architecture::Arm;
                            if is_arm && TEXT_TAGS.contains(&tag) {
                                reader.read_string()?;
                            } else if let value @ 1.. = reader.read_integer()?
                                && !UNCHECKED_TAGS.contains(&tag)
                            {
                                facts.insert(format!("attribute {tag} is {value}"));
                            }
                        }
                    }
                }
            }
            _ => {}
        }
    }
    Ok(facts)
}

/// The signature and flags of the group that each section is in.
fn groups(file: &File) -> Result<HashMap<SectionIndex, String>> {
    let mut groups = HashMap::new();
    for header in file.elf_section_table().iter() {
        if let Some((flags, members)) = header.group(LE, file.data())? {
            let signature =
                file.symbol_by_index(object::SymbolIndex(header.sh_info(LE) as usize))?;
            let group = format!("{} with flags {flags}", signature.name()?);
            groups.extend(
                members.iter().map(|it| (SectionIndex(it.get(LE) as usize), group.clone())),
            );
        }
    }
    Ok(groups)
}

fn describe_section(
    file: &File,
    groups: &HashMap<SectionIndex, String>,
    index: SectionIndex,
) -> Result<String> {
    let section = file.section_by_index(index)?;
    let header = section.elf_section_header();
    let link = (header.sh_link(LE) != 0).then(|| file.section_by_index(header.link(LE))?.name());
    let link = link.transpose().context("a section's link")?;
    // GCC's priorities have five digits, and llc's as few as they can.
    let name = match section.name()?.split_once("_array.") {
        Some((table, priority)) => format!("{table}_array.{}", priority.parse::<u16>()?),
        None => section.name()?.into(),
    };
    let (kind, flags, group) = (header.sh_type(LE), header.sh_flags(LE), groups.get(&index));
    Ok(format!("in {name} of type {kind}, flags {flags:#x}, group {group:?}, link {link:?}"))
}
