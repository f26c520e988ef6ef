//! Finds the compiler's functions and types by name, wherever in `src` they are.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use syn::parse::{ParseStream, Parser};
use syn::{ImplItem, Item};
use walkdir::WalkDir;

pub struct File {
    pub path: String,
    pub text: String,
    items: OnceCell<Vec<Item>>,
}

#[derive(Clone)]
pub struct Function {
    pub file: &'static File,
    pub self_type: String,
    pub signature: &'static syn::Signature,
    pub body: &'static syn::Block,
    pub is_private: bool,
    is_of_trait: bool,
}

/// The files of `src` and `isle`.
#[derive(Clone)]
pub struct Sources(Rc<Index>);

struct Index {
    files: Vec<&'static File>,
    /// The files that have each piece of text that was asked for.
    having: std::cell::RefCell<rustc_hash::FxHashMap<String, Vec<&'static File>>>,
}

impl Sources {
    pub fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let entries = ["src", "isle"].map(|name| WalkDir::new(root.join(name)).sort_by_file_name());
        let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().into_path());
        let is_source = |path: &Path| path.extension().is_some_and(|e| e == "rs" || e == "isle");
        Self::new(paths.filter(|path| is_source(path)).map(|path| {
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            File::new(name, std::fs::read_to_string(path).unwrap())
        }))
    }

    pub fn of_text(text: &str) -> Self {
        Self::new([File::new("src/lib.rs".into(), text.into())])
    }

    fn new(files: impl IntoIterator<Item = &'static File>) -> Self {
        Self(Rc::new(Index { files: Vec::from_iter(files), having: Default::default() }))
    }

    /// The same, with the one occurrence of `right` replaced.
    pub fn with_fault(&self, right: &str, wrong: &str) -> Self {
        let count: usize = self.files().iter().map(|file| file.text.matches(right).count()).sum();
        assert_eq!(count, 1, "the occurrences of `{right}`");
        let change = |file: &File| File::new(file.path.clone(), file.text.replace(right, wrong));
        Self::new(self.files().iter().map(|&f| if f.text.contains(right) { change(f) } else { f }))
    }

    pub fn files(&self) -> &[&'static File] {
        &self.0.files
    }

    pub(super) fn root(&self) -> &'static File {
        self.files().iter().find(|file| file.path == "src/lib.rs").unwrap()
    }

    /// The one thing that `pick` finds in the files that have `text`, or failing that in `near`.
    fn find<T, I: IntoIterator<Item = T>>(
        &self,
        text: String,
        near: &'static File,
        pick: impl Fn(&'static File) -> I,
    ) -> T {
        let files = self.having(&text);
        if files.iter().any(|&file| std::ptr::eq(file, near))
            && let Some(found) = pick(near).into_iter().next()
        {
            return found;
        }
        let mut found = Vec::from_iter(files.into_iter().flat_map(pick));
        assert_eq!(found.len(), 1, "the definitions of `{text}`, from {}", near.path);
        found.remove(0)
    }

    fn having(&self, text: &str) -> Vec<&'static File> {
        let has = |file: &&File| file.path.ends_with(".rs") && file.text.contains(text);
        let search = || self.files().iter().copied().filter(has).collect();
        self.0.having.borrow_mut().entry(text.into()).or_insert_with(search).clone()
    }

    /// `path` is `function` or `Type::function`.
    pub(super) fn function(&self, path: &str, near: &'static File) -> Function {
        let (ty, name) = path.split_once("::").unwrap_or(("", path));
        self.function_of(&[ty], name, false, near)
    }

    pub(super) fn trait_function(&self, owners: &[&str], name: &str) -> Function {
        self.function_of(owners, name, true, self.root())
    }

    fn function_of(
        &self,
        owners: &[&str],
        name: &str,
        of_trait: bool,
        near: &'static File,
    ) -> Function {
        self.find(format!("fn {name}("), near, |file| {
            let owners = owners.iter().filter(|ty| file.text.contains(*ty));
            let is_it = |f: &Function| f.signature.ident == name && f.is_of_trait == of_trait;
            Vec::from_iter(owners.flat_map(|ty| file.functions(ty)).filter(is_it))
        })
    }

    /// The names of the functions that a type offers to other modules.
    pub fn interface(&self, ty: &str) -> Vec<String> {
        let files = self.having(&format!("impl {ty} "));
        let functions = files.into_iter().flat_map(|file| file.functions(ty));
        functions.filter(|f| !f.is_private).map(|f| f.signature.ident.to_string()).collect()
    }

    /// A constant's file, type and value.
    pub(super) fn constant(
        &self,
        ty: &str,
        name: &str,
        near: &'static File,
    ) -> (&'static File, &'static syn::Type, &'static syn::Expr) {
        self.find(format!("const {name}:"), near, |file| {
            let free = file.items().iter().filter_map(move |item| match item {
                Item::Const(item) if ty.is_empty() && item.ident == name => {
                    Some((file, &*item.ty, &*item.expr))
                }
                _ => None,
            });
            free.chain(file.impl_items(ty).filter_map(move |(_, item)| match item {
                ImplItem::Const(item) if item.ident == name => Some((file, &item.ty, &item.expr)),
                _ => None,
            }))
        })
    }

    /// The variants of an enum. Those of `src/ir` hide others of their name.
    pub fn variants(&self, ty: &str) -> Vec<&'static syn::Variant> {
        let text = format!("enum {ty} ");
        let near = self.having(&text).into_iter().find(|file| file.path.starts_with("src/ir/"));
        self.find(text, near.unwrap_or(self.root()), |file| {
            file.items().iter().filter_map(|item| match item {
                Item::Enum(item) if item.ident == ty => Some(item.variants.iter().collect()),
                _ => None,
            })
        })
    }

    pub(super) fn fields(
        &self,
        ty: &str,
        variant: &str,
        near: &'static File,
    ) -> &'static syn::Fields {
        if ty != variant {
            return &self.variants(ty).into_iter().find(|it| it.ident == variant).unwrap().fields;
        }
        self.find(format!("struct {ty} "), near, |file| {
            file.items().iter().filter_map(|item| match item {
                Item::Struct(item) if item.ident == ty => Some(&item.fields),
                _ => None,
            })
        })
    }
}

pub fn type_name(ty: &syn::Type) -> String {
    match ty {
        syn::Type::Path(path) => path.path.segments.last().unwrap().ident.to_string(),
        _ => String::new(),
    }
}

impl File {
    fn new(path: String, text: String) -> &'static Self {
        Box::leak(Box::new(Self { path, text, items: OnceCell::new() }))
    }

    fn items(&self) -> &[Item] {
        self.items.get_or_init(|| syn::parse_file(&self.text).unwrap().items)
    }

    pub(super) fn alias(&self, name: &str) -> Option<&syn::Type> {
        self.items().iter().find_map(|item| match item {
            Item::Type(alias) if alias.ident == name => Some(&*alias.ty),
            _ => None,
        })
    }

    /// What a type's `impl` blocks hold, and whether each is of a trait.
    fn impl_items(&'static self, ty: &str) -> impl Iterator<Item = (bool, &'static ImplItem)> {
        let blocks = self.items().iter().filter_map(move |item| match item {
            Item::Impl(block) if type_name(&block.self_ty) == ty => Some(block),
            _ => None,
        });
        blocks.flat_map(|block| block.items.iter().map(|item| (block.trait_.is_some(), item)))
    }

    fn functions(&'static self, ty: &str) -> Vec<Function> {
        let function = |is_of_trait, visibility: &syn::Visibility, signature, body| Function {
            file: self,
            self_type: ty.into(),
            signature,
            body,
            is_private: *visibility == syn::Visibility::Inherited,
            is_of_trait,
        };
        let free = self.items().iter().filter_map(|item| match item {
            Item::Fn(f) if ty.is_empty() => Some(function(false, &f.vis, &f.sig, &*f.block)),
            _ => None,
        });
        let members =
            self.impl_items(ty).chain(self.macro_items(ty)).filter_map(|item| match item {
                (of_trait, ImplItem::Fn(f)) => Some(function(of_trait, &f.vis, &f.sig, &f.block)),
                _ => None,
            });
        free.chain(members).collect()
    }

    /// The trait functions that a macro with no arguments holds. Its name stands for the type.
    fn macro_items(&'static self, name: &str) -> Vec<(bool, &'static ImplItem)> {
        let body = |input: ParseStream| {
            let (_arguments, body);
            syn::parenthesized!(_arguments in input);
            input.parse::<syn::Token![=>]>()?;
            syn::braced!(body in input);
            input.parse::<syn::Token![;]>()?;
            std::iter::from_fn(|| (!body.is_empty()).then(|| body.parse())).collect()
        };
        let items = self.items().iter().flat_map(|item| match item {
            Item::Macro(item) if item.ident.as_ref().is_some_and(|it| it == name) => {
                &*Vec::leak::<'static>(body.parse2(item.mac.tokens.clone()).unwrap())
            }
            _ => &[],
        });
        items.map(|item| (true, item)).collect()
    }
}
