//! One function's scopes and variables. Each inlined copy of a function has its own.

use super::{Entries, Node};
use cranelift_mcu::McuModule;
use cranelift_mcu::debug::gimli::write::UnitId;
use cranelift_mcu::debug::{FunctionInfo, Scope, ScopeId, SourcePosition, Variable, VariableId};
use rustc_hash::FxHashMap;

/// A node, and the `DILocation` of the call that it is inlined at.
type Key = (u32, Option<u32>);

pub struct Scopes<'a> {
    pub entries: Entries<'a>,
    pub info: FunctionInfo,
    unit: UnitId,
    scopes: FxHashMap<Key, ScopeId>,
    variables: FxHashMap<Key, VariableId>,
    /// The functions whose variables are yet to be listed.
    functions: Vec<Key>,
}

impl<'a> Scopes<'a> {
    /// For the function whose `define` is at `line`, if it has a `DISubprogram`.
    pub fn new(mut entries: Entries<'a>, module: &mut McuModule, line: u32) -> Option<Self> {
        let number = *entries.metadata.locations.get(&line)?;
        let node = Some(entries.metadata.get(number)).filter(|it| it.kind == "DISubprogram")?;
        let unit = entries.unit(module, node.reference("unit")?);
        let (entry, declared) =
            (entries.entry(module, unit, number)?, entries.position(module, node)?);
        let line = Some(node.word("scopeLine")).filter(|&line| line > 0).unwrap_or(declared.line);
        Some(Self {
            entries,
            info: FunctionInfo::new(entry, SourcePosition { line, ..declared }),
            unit,
            scopes: [((number, None), FunctionInfo::OUTERMOST)].into_iter().collect(),
            variables: FxHashMap::default(),
            functions: vec![(number, None)],
        })
    }

    /// The scope and the position of a `DILocation`.
    pub fn place(
        &mut self,
        module: &mut McuModule,
        location: u32,
    ) -> Option<(ScopeId, SourcePosition)> {
        let node =
            Some(self.entries.metadata.get(location)).filter(|it| it.kind == "DILocation")?;
        Some((self.scope(module, key_of(node)?)?, self.entries.position(module, node)?))
    }

    fn scope(&mut self, module: &mut McuModule, key: Key) -> Option<ScopeId> {
        let (metadata, mut new, mut key) = (self.entries.metadata, Vec::new(), key);
        while !self.scopes.contains_key(&key) {
            (new.len() <= metadata.count()).then(|| new.push(key))?;
            key = match metadata.get(key.0) {
                node if node.kind == "DISubprogram" => key_of(metadata.get(key.1?))?,
                node => (node.reference("scope")?, key.1),
            };
        }
        let mut parent = self.scopes[&key];
        for key in new.into_iter().rev() {
            parent = match metadata.get(key.0).kind {
                "DISubprogram" => {
                    let callee = self.entries.entry(module, self.unit, key.0)?;
                    let call = self.entries.position(module, metadata.get(key.1?))?;
                    self.functions.push(key);
                    self.info.scopes.push(Scope::Inlined { parent, callee, call })
                }
                "DILexicalBlock" => self.info.scopes.push(Scope::Block(parent)),
                _ => parent,
            };
            self.scopes.insert(key, parent);
        }
        Some(parent)
    }

    /// The variable for a `DILocalVariable`, in the copy of its function that `key` names.
    pub fn variable(&mut self, module: &mut McuModule, key: Key) -> Option<VariableId> {
        if let Some(&known) = self.variables.get(&key) {
            return Some(known);
        }
        let metadata = self.entries.metadata;
        let node = Some(metadata.get(key.0)).filter(|it| it.kind == "DILocalVariable")?;
        let ty = node.reference("type");
        let variable = Variable {
            name: node.text("name").unwrap_or_default().into(),
            scope: self.scope(module, (node.reference("scope")?, key.1))?,
            ty: ty.and_then(|ty| self.entries.entry(module, self.unit, ty)),
            bits: metadata.size_of(ty).unwrap_or(Variable::UNSIZED),
            declared: self.entries.position(module, node).filter(|it| it.line > 0),
            parameter: node.word("arg").checked_sub(1),
            artificial: node.has("flags", "DIFlagArtificial"),
        };
        Some(*self.variables.entry(key).or_insert(self.info.variables.push(variable)))
    }

    /// Adds the variables of which the optimiser has left no trace in the code.
    pub fn finish(mut self, module: &mut McuModule) -> FunctionInfo {
        let metadata = self.entries.metadata;
        while let Some((function, inlined_at)) = self.functions.pop() {
            for node in metadata.list(metadata.get(function), "retainedNodes").flatten() {
                self.variable(module, (node, inlined_at));
            }
        }
        self.info
    }
}

fn key_of(location: &Node<'_>) -> Option<Key> {
    Some((location.reference("scope")?, location.reference("inlinedAt")))
}
