//! Putting a file's functions and data in a module.

use super::directives::{Item, Placement};
use super::{Error, File, Function, symbols};
use cranelift_codegen::ir::{self, ExternalName, UserExternalName};
use cranelift_mcu::McuModule;
use cranelift_module::{DataDescription, DataId, FuncId, FuncOrDataId, Linkage, Module};

/// Defines the data of `file` in `module`, and declares `functions`, which are some of the file's.
/// Gives them in order, ready for `define_functions`. `symbol` gives each definition's link name.
pub fn declare(
    file: &File,
    functions: &[&Function],
    symbol: impl Fn(&str) -> String,
    module: &mut McuModule,
) -> Result<Vec<(FuncId, ir::Function)>, Error> {
    let mut seen = std::collections::HashSet::new();
    let mut fresh = |name: &str, line| match seen.insert(name.to_owned()) {
        true => Ok(symbol(name)),
        false => Err(Error::new(line, format!("`{name}` is defined twice"))),
    };
    let mut declared = Vec::new();
    for function in functions {
        let name = fresh(&function.name, function.line)?;
        let id = declare_function(&name, function, module);
        declared
            .push((id.map_err(|error| Error::new(function.line, error))?, function.clif.clone()));
    }
    let mut data_ids = Vec::new();
    for data in &file.data {
        let name = fresh(&data.name, data.line)?;
        let Placement { linkage, writable, thread_local, .. } = data.placement;
        let id = module.declare_data(&name, linkage, writable || thread_local, thread_local);
        data_ids.push(id.map_err(|error| Error::new(data.line, error))?);
    }
    for (data, id) in file.data.iter().zip(data_ids) {
        define_data(id, &data.placement, &data.items, &symbol, module)
            .map_err(|error| Error::new(data.line, error))?;
    }
    add_assembly(file, &Vec::from_iter(declared.iter().map(|it| it.0)), &symbol, module)?;

    for (_, clif) in &mut declared {
        let mut params = clif.params.clone();
        for reference in symbols(clif) {
            let ExternalName::TestCase(name) = reference else { continue };
            let user = match module.get_name(&symbol(&String::from_utf8_lossy(name.raw()))) {
                Some(FuncOrDataId::Func(id)) => UserExternalName::new(0, id.as_u32()),
                Some(FuncOrDataId::Data(id)) => UserExternalName::new(1, id.as_u32()),
                None => continue,
            };
            *reference = ExternalName::user(params.ensure_user_func_name(user));
        }
        clif.params = params;
    }
    Ok(declared)
}

fn add_assembly(
    file: &File,
    functions: &[FuncId],
    symbol: impl Fn(&str) -> String,
    module: &mut McuModule,
) -> Result<(), Error> {
    let text: String = file.assembly.iter().flat_map(|(_, line)| [line, "\n"]).collect();
    let mut members = Vec::new();
    for it in file.symbols() {
        // What the functions only name may be a label of the text.
        let (name, signature) = (symbol(it.name), module.make_signature());
        if module.get_name(&name).is_none() && !name.starts_with("mcu_") && text.contains(it.name) {
            let declared =
                module.declare_function(&name, cranelift_module::Linkage::Import, &signature);
            declared.map_err(|error| Error::new(it.line, error))?;
        }
        members.extend(module.get_name(&name).map(|item| (it.name, item)));
    }
    module.add_private_assembly(&text, &members, functions).map_err(|error| match error {
        cranelift_mcu::Error::Syntax { line, message, .. } => Error::new(
            file.assembly.get(line - 1).map_or(1, |it| it.0),
            format!("assembly: {message}"),
        ),
        other => Error::new(1, other),
    })
}

fn declare_function(
    name: &str,
    function: &Function,
    module: &mut McuModule,
) -> anyhow::Result<FuncId> {
    let placement = &function.placement;
    let id = module.redeclare_function(name, placement.linkage, &function.clif.signature)?;
    if let Some(section) = &placement.section {
        module.set_section(id, section)?;
    }
    if let Some(bytes) = placement.alignment {
        module.set_alignment(id, bytes)?;
    }
    if let Some(vector) = &placement.vector {
        module.set_interrupt_vector(id, vector)?;
    }
    Ok(id)
}

fn define_data(
    id: DataId,
    placement: &Placement,
    items: &[Item],
    symbol: impl Fn(&str) -> String,
    module: &mut McuModule,
) -> anyhow::Result<()> {
    let word = module.target().pointer_type().bytes();
    let (mut description, mut bytes, mut natural) = (DataDescription::new(), Vec::new(), 1);
    for item in items {
        match item {
            Item::Integer(ty, value) => {
                natural = natural.max(ty.bytes());
                bytes.extend(&value.to_le_bytes()[..ty.bytes() as usize]);
            }
            Item::Zeros(count) => bytes.resize(bytes.len() + *count as usize, 0),
            Item::Address(name, addend) => {
                natural = natural.max(word);
                let offset = bytes.len() as u32;
                bytes.resize(bytes.len() + word as usize, 0);
                let id = match module.get_name(&symbol(name)) {
                    Some(id) => id,
                    None => FuncOrDataId::Data(module.declare_data(
                        name,
                        Linkage::Import,
                        false,
                        false,
                    )?),
                };
                match id {
                    FuncOrDataId::Func(function) => {
                        anyhow::ensure!(
                            *addend == 0,
                            "the address of function `{name}` cannot have an offset"
                        );
                        let function = module.declare_func_in_data(function, &mut description);
                        description.write_function_addr(offset, function);
                    }
                    FuncOrDataId::Data(data) => {
                        let data = module.declare_data_in_data(data, &mut description);
                        description.write_data_addr(offset, data, (*addend).into());
                    }
                }
            }
        }
    }
    match items.iter().all(|item| matches!(item, Item::Zeros(_))) {
        true => description.define_zeroinit(bytes.len()),
        false => description.define(bytes.into()),
    }
    description.set_align(placement.alignment.unwrap_or(natural).into());
    if let Some(section) = &placement.section {
        description.set_custom_section(section);
    }
    Ok(module.define_data(id, &description)?)
}
