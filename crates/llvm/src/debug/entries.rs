//! Writes types, namespaces and the declarations of functions and variables as DWARF's entries.
//!
//! Each unit gets its own copy of what it refers to. An entry is made when it is first named and
//! filled in later, so that neither a cycle nor a long chain of types needs recursion.

use super::{Field, Metadata, Node};
use cranelift_mcu::McuModule;
use cranelift_mcu::debug::gimli::write::{AttributeValue as Value, Expression, UnitId};
use cranelift_mcu::debug::gimli::{self, DwAt, DwLang, DwTag};
use cranelift_mcu::debug::{Entry, SourceFile, SourcePosition};
use rustc_hash::FxHashMap;
use std::path::Path;
use std::sync::LazyLock;

/// The flags that become an attribute as they are.
const FLAGS: [(&str, DwAt, Value); 13] = [
    ("DIFlagFwdDecl", gimli::DW_AT_declaration, Value::FlagPresent),
    ("DIFlagStaticMember", gimli::DW_AT_declaration, Value::FlagPresent),
    ("DIFlagArtificial", gimli::DW_AT_artificial, Value::FlagPresent),
    ("DIFlagPrototyped", gimli::DW_AT_prototyped, Value::FlagPresent),
    ("DIFlagEnumClass", gimli::DW_AT_enum_class, Value::FlagPresent),
    ("DIFlagVector", gimli::DW_AT_GNU_vector, Value::FlagPresent),
    ("DIFlagNoReturn", gimli::DW_AT_noreturn, Value::FlagPresent),
    ("DIFlagPublic", gimli::DW_AT_accessibility, Value::Accessibility(gimli::DW_ACCESS_public)),
    (
        "DIFlagProtected",
        gimli::DW_AT_accessibility,
        Value::Accessibility(gimli::DW_ACCESS_protected),
    ),
    ("DIFlagPrivate", gimli::DW_AT_accessibility, Value::Accessibility(gimli::DW_ACCESS_private)),
    ("DIFlagVirtual", gimli::DW_AT_virtuality, Value::Virtuality(gimli::DW_VIRTUALITY_virtual)),
    (
        "DIFlagTypePassByValue",
        gimli::DW_AT_calling_convention,
        Value::CallingConvention(gimli::DW_CC_pass_by_value),
    ),
    (
        "DIFlagTypePassByReference",
        gimli::DW_AT_calling_convention,
        Value::CallingConvention(gimli::DW_CC_pass_by_reference),
    ),
];

/// The fields that become a reference as they are.
const REFERENCES: [(&str, DwAt); 5] = [
    ("baseType", gimli::DW_AT_type),
    ("declaration", gimli::DW_AT_specification),
    ("containingType", gimli::DW_AT_containing_type),
    ("vtableHolder", gimli::DW_AT_containing_type),
    ("entity", gimli::DW_AT_import),
];

pub struct Entries<'a> {
    pub metadata: &'a Metadata<'a>,
    made: &'a mut Made,
}

/// What has been made for which nodes.
#[derive(Default)]
pub struct Made {
    files: FxHashMap<u32, SourceFile>,
    units: FxHashMap<u32, UnitId>,
    entries: FxHashMap<(UnitId, u32), Entry>,
    unfilled: Vec<(Entry, u32)>,
}

static TAGS: LazyLock<FxHashMap<&str, DwTag>> = LazyLock::new(|| {
    let tags = (0..0x50).chain(0x4100..0x4110).map(DwTag);
    tags.filter_map(|tag| Some((tag.static_string()?, tag))).collect()
});

impl<'a> Entries<'a> {
    pub fn new(metadata: &'a Metadata<'a>, made: &'a mut Made) -> Self {
        Self { metadata, made }
    }

    /// Where a location, a scope or a declaration is.
    pub fn position(&mut self, module: &mut McuModule, node: &Node<'a>) -> Option<SourcePosition> {
        let file = self.metadata.file_of(node)?;
        let add = || module.add_source_file(&self.metadata.get(file).path());
        let file = *self.made.files.entry(file).or_insert_with(add);
        Some(SourcePosition { file, line: node.word("line"), column: node.word("column") })
    }

    /// The unit for a `DICompileUnit`.
    pub fn unit(&mut self, module: &mut McuModule, number: u32) -> UnitId {
        *self.made.units.entry(number).or_insert_with(|| {
            let node = self.metadata.get(number);
            let file = self.metadata.resolve(node.field("file"));
            let [name, folder] =
                ["filename", "directory"].map(|it| file.text(it).filter(|it| !it.is_empty()));
            let [name, folder] = [name, folder].map(|it| Path::new(it.unwrap_or(".")));
            let unit = module.add_debug_unit(name, folder, node.text("producer"));
            let names = node.keywords("language").iter().chain(node.keywords("sourceLanguageName"));
            if let Some(language) = names.copied().find_map(language) {
                let root = (unit, module.dwarf().units.get(unit).root());
                set(module, root, gimli::DW_AT_language, Value::Language(language));
            }
            unit
        })
    }

    /// The entry for a node, in the entries of the scopes that it is in.
    pub fn entry(&mut self, module: &mut McuModule, unit: UnitId, number: u32) -> Option<Entry> {
        let (metadata, mut new) = (self.metadata, Vec::new());
        let mut parent = (unit, module.dwarf().units.get(unit).root());
        let outer = |&number: &u32| {
            let node = metadata.get(number);
            node.reference("scope").filter(|_| node.field("declaration").is_none())
        };
        for number in std::iter::successors(Some(number), outer).take(metadata.count()) {
            if let Some(&known) = self.made.entries.get(&(unit, number)) {
                parent = known;
                break;
            }
            new.extend(self.tag(metadata.get(number)).map(|tag| (number, tag)));
        }
        for (number, tag) in new.into_iter().rev() {
            parent = self.add(module, parent, tag, number);
            self.made.entries.insert((unit, number), parent);
        }
        self.made.entries.get(&(unit, number)).copied()
    }

    /// Fills in every entry that has been named.
    pub fn finish(&mut self, module: &mut McuModule) {
        while let Some((entry, number)) = self.made.unfilled.pop() {
            self.fill(module, entry, self.metadata.get(number));
        }
    }

    fn tag(&self, node: &Node<'_>) -> Option<DwTag> {
        // Before DWARF 5, these are members like any other.
        if node.has("flags", "DIFlagStaticMember") && node.kind == "DIDerivedType" {
            return Some(gimli::DW_TAG_member);
        } else if let Some(name) = node.keywords("tag").first() {
            return TAGS.get(name).copied();
        }
        Some(match node.kind {
            "DIBasicType" => gimli::DW_TAG_base_type,
            "DISubroutineType" => gimli::DW_TAG_subroutine_type,
            "DISubrange" => gimli::DW_TAG_subrange_type,
            "DIEnumerator" => gimli::DW_TAG_enumerator,
            "DITemplateTypeParameter" => gimli::DW_TAG_template_type_parameter,
            "DITemplateValueParameter" => gimli::DW_TAG_template_value_parameter,
            "DINamespace" => gimli::DW_TAG_namespace,
            "DISubprogram" => gimli::DW_TAG_subprogram,
            "DIGlobalVariable" => gimli::DW_TAG_variable,
            _ => return None,
        })
    }

    fn add(&mut self, module: &mut McuModule, parent: Entry, tag: DwTag, number: u32) -> Entry {
        let entry = add_child(module, parent, tag);
        self.made.unfilled.push((entry, number));
        entry
    }

    fn refer(&mut self, module: &mut McuModule, entry: Entry, name: DwAt, number: Option<u32>) {
        if let Some((_, target)) = number.and_then(|number| self.entry(module, entry.0, number)) {
            set(module, entry, name, Value::UnitRef(target));
        }
    }

    fn fill(&mut self, module: &mut McuModule, entry: Entry, node: &'a Node<'a>) {
        let tag = module.dwarf().units.get(entry.0).get(entry.1).tag();
        for (field, name) in
            [("name", gimli::DW_AT_name), ("linkageName", gimli::DW_AT_linkage_name)]
        {
            if let Some(text) = node.text(field).filter(|text| !text.is_empty()) {
                let text = module.dwarf().strings.add(text.replace('\0', ""));
                set(module, entry, name, Value::StringRef(text));
            }
        }
        if let Some(position) = self.position(module, node).filter(|it| it.line > 0) {
            let file = module.debug_file(entry.0, position.file);
            set(module, entry, gimli::DW_AT_decl_file, Value::FileIndex(file));
            set(module, entry, gimli::DW_AT_decl_line, Value::Udata(position.line.into()));
        }
        for (_, name, value) in FLAGS.into_iter().filter(|flag| node.has("flags", flag.0)) {
            set(module, entry, name, value);
        }
        for (field, name) in REFERENCES {
            self.refer(module, entry, name, node.reference(field));
        }
        match tag {
            gimli::DW_TAG_subprogram => self.fill_function(module, entry, node),
            gimli::DW_TAG_subroutine_type => self.add_signature(module, entry, node, true),
            _ => {
                self.refer(module, entry, gimli::DW_AT_type, node.reference("type"));
                let attributes = attributes(tag, node, module.target().pointer_type().bytes());
                attributes.into_iter().for_each(|(name, value)| set(module, entry, name, value));
            }
        }
        if tag == gimli::DW_TAG_ptr_to_member_type {
            self.refer(module, entry, gimli::DW_AT_containing_type, node.reference("extraData"));
        }
        let lists = ["elements", "templateParams"].into_iter();
        let members = lists.flat_map(|name| self.metadata.list(node, name)).flatten();
        match tag {
            gimli::DW_TAG_variant_part => self.add_variants(module, entry, node),
            _ => members
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|it| self.add_member(module, entry, it)),
        }
    }

    /// What others can refer to has one entry in the unit, and the rest one in each type.
    fn add_member(&mut self, module: &mut McuModule, parent: Entry, number: u32) {
        let node = self.metadata.get(number);
        let is_part = |tag| tag == gimli::DW_TAG_variant_part;
        match self.tag(node) {
            _ if node.kind == "DISubprogram" || node.has("flags", "DIFlagStaticMember") => {
                self.entry(module, parent.0, number);
            }
            Some(tag) if is_part(tag) && self.made.entries.contains_key(&(parent.0, number)) => {}
            Some(tag) if is_part(tag) => {
                let part = self.add(module, parent, tag, number);
                self.made.entries.insert((parent.0, number), part);
            }
            // Only these lead to no more members.
            Some(tag) if node.field("elements").or(node.field("templateParams")).is_none() => {
                self.add(module, parent, tag, number);
            }
            _ => {}
        }
    }

    /// The alternatives of a Rust enum, each with the value of the discriminant that chooses it.
    fn add_variants(&mut self, module: &mut McuModule, entry: Entry, node: &'a Node<'a>) {
        let (metadata, discriminant) = (self.metadata, node.reference("discriminator"));
        if let Some(number) = discriminant {
            let member = self.add(module, entry, gimli::DW_TAG_member, number);
            set(module, entry, gimli::DW_AT_discr, Value::UnitRef(member.1));
        }
        let ty = discriminant.and_then(|it| metadata.get(it).reference("baseType"));
        let is_signed = ty.is_some_and(|ty| metadata.get(ty).has("encoding", "DW_ATE_signed"));
        let bits = metadata.size_of(ty).unwrap_or(64).min(128);
        for number in metadata.list(node, "elements").flatten() {
            let variant = add_child(module, entry, gimli::DW_TAG_variant);
            if let Some(value) = metadata.get(number).number("extraData").filter(|_| ty.is_some()) {
                let value = value << (128 - bits);
                let value = if is_signed {
                    value >> (128 - bits)
                } else {
                    (value as u128 >> (128 - bits)) as i128
                };
                set(module, variant, gimli::DW_AT_discr_value, constant(value));
            }
            self.add_member(module, variant, number);
        }
    }

    fn fill_function(&mut self, module: &mut McuModule, entry: Entry, node: &'a Node<'a>) {
        let is_defined = node.has("spFlags", "DISPFlagDefinition");
        if !node.has("spFlags", "DISPFlagLocalToUnit") {
            set(module, entry, gimli::DW_AT_external, Value::FlagPresent);
        }
        if !is_defined {
            set(module, entry, gimli::DW_AT_declaration, Value::FlagPresent);
        }
        if node.has("spFlags", "DISPFlagMainSubprogram") {
            set(module, entry, gimli::DW_AT_main_subprogram, Value::FlagPresent);
        }
        if let Some(index) = node.number("virtualIndex").and_then(|it| it.try_into().ok()) {
            let mut place = Expression::new();
            place.op_constu(index);
            set(
                module,
                entry,
                gimli::DW_AT_virtuality,
                Value::Virtuality(gimli::DW_VIRTUALITY_virtual),
            );
            set(module, entry, gimli::DW_AT_vtable_elem_location, Value::Exprloc(place));
        }
        // A definition's parameters come with its code.
        self.add_signature(module, entry, self.metadata.resolve(node.field("type")), !is_defined);
    }

    fn add_signature(
        &mut self,
        module: &mut McuModule,
        entry: Entry,
        ty: &'a Node<'a>,
        with_parameters: bool,
    ) {
        let mut types = self.metadata.list(ty, "types");
        self.refer(module, entry, gimli::DW_AT_type, types.next().flatten());
        for ty in types.filter(|ty| with_parameters || ty.is_none()) {
            let tag =
                ty.map_or(gimli::DW_TAG_unspecified_parameters, |_| gimli::DW_TAG_formal_parameter);
            let parameter = add_child(module, entry, tag);
            self.refer(module, parameter, gimli::DW_AT_type, ty);
            if ty.is_some_and(|ty| self.metadata.get(ty).has("flags", "DIFlagArtificial")) {
                set(module, parameter, gimli::DW_AT_artificial, Value::FlagPresent);
            }
        }
    }
}

fn add_child(module: &mut McuModule, (unit, parent): Entry, tag: DwTag) -> Entry {
    (unit, module.dwarf().units.get_mut(unit).add(parent, tag))
}

fn set(module: &mut McuModule, (unit, entry): Entry, name: DwAt, value: Value) {
    module.dwarf().units.get_mut(unit).get_mut(entry).set(name, value);
}

/// Debuggers know no later standards than these, and need not.
fn language(name: &str) -> Option<DwLang> {
    match name.strip_prefix("DW_LANG_").or(name.strip_prefix("DW_LNAME_"))? {
        name if name.starts_with("C_plus_plus") => Some(gimli::DW_LANG_C_plus_plus_14),
        "C" | "C17" | "C23" => Some(gimli::DW_LANG_C11),
        _ => (0..0x40).map(DwLang).find(|it| it.static_string() == Some(name)),
    }
}

fn constant(number: i128) -> Value {
    let wide = || Value::Block(number.to_le_bytes().into());
    let signed = || number.try_into().map(Value::Sdata);
    number.try_into().map(Value::Udata).or_else(|_| signed()).unwrap_or_else(|_| wide())
}

/// The attributes that hold numbers, for anything but a function.
#[expect(non_upper_case_globals, reason = "the names are DWARF's")]
fn attributes(tag: DwTag, node: &Node<'_>, pointer_bytes: u32) -> Vec<(DwAt, Value)> {
    use gimli::constants::*;
    let (size, offset) = (node.number("size").unwrap_or(0), node.number("offset").unwrap_or(0));
    let named = |field, name| node.number(field).map(|number| (name, constant(number)));
    let flag = |name, is_set: bool| is_set.then_some((name, Value::FlagPresent));
    let list = match tag {
        DW_TAG_member if node.has("flags", "DIFlagStaticMember") => {
            [flag(DW_AT_external, true), named("extraData", DW_AT_const_value)]
        }
        DW_TAG_variable => [
            flag(DW_AT_external, !node.has("isLocal", "true")),
            flag(DW_AT_declaration, node.has("isDefinition", "false")),
        ],
        DW_TAG_member if node.has("flags", "DIFlagBitField") => {
            [Some((DW_AT_data_bit_offset, constant(offset))), named("size", DW_AT_bit_size)]
        }
        // The offset of a virtual base is in the vtable, this many bytes before its address.
        DW_TAG_inheritance if node.has("flags", "DIFlagVirtual") => {
            let mut place = Expression::new();
            place.op(DW_OP_dup);
            place.op_deref_size(pointer_bytes as u8);
            place.op_constu(offset as u64);
            place.op(DW_OP_minus);
            place.op_deref_size(pointer_bytes as u8);
            place.op(DW_OP_plus);
            [Some((DW_AT_data_member_location, Value::Exprloc(place))), None]
        }
        DW_TAG_member | DW_TAG_inheritance => {
            [Some((DW_AT_data_member_location, constant(offset / 8))), None]
        }
        DW_TAG_enumerator | DW_TAG_template_value_parameter => {
            [named("value", DW_AT_const_value), None]
        }
        DW_TAG_subrange_type => {
            let count = node.number("count").filter(|&count| count >= 0);
            [count.map(|it| (DW_AT_count, constant(it))), named("lowerBound", DW_AT_lower_bound)]
        }
        DW_TAG_namespace => [flag(DW_AT_export_symbols, node.has("exportSymbols", "true")), None],
        DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type if size == 0 => {
            [Some((DW_AT_byte_size, constant(pointer_bytes.into()))), None]
        }
        DW_TAG_array_type | DW_TAG_variant_part | DW_TAG_typedef => [None, None],
        _ => {
            let has_size = size > 0 || matches!(node.kind, "DIBasicType" | "DICompositeType");
            let has_size =
                has_size && !node.has("flags", "DIFlagFwdDecl") && tag != DW_TAG_unspecified_type;
            let is_named =
                |it: &DwAte| it.static_string().is_some_and(|it| node.has("encoding", it));
            let encoding =
                node.field("encoding").and_then(|_: &Field| (0..0x20).map(DwAte).find(is_named));
            [
                has_size.then(|| (DW_AT_byte_size, constant(size.saturating_add(7) / 8))),
                encoding.map(|it| (DW_AT_encoding, Value::Encoding(it))),
            ]
        }
    };
    list.into_iter().flatten().collect()
}
