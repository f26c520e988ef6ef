//! The top-level modules of `src` form a one-way order: that in which `lib.rs` declares them.

use proc_macro2::{TokenStream, TokenTree};
use std::fs;
use std::path::Path;
use walkdir::WalkDir;

fn tokens(text: &str) -> Vec<TokenTree> {
    text.parse::<TokenStream>().unwrap().into_iter().collect()
}

/// The first name of each path in `name::rest` or `{name, other::rest}`.
fn heads(tree: &TokenTree) -> Vec<String> {
    let TokenTree::Group(list) = tree else { return vec![tree.to_string()] };
    let list: Vec<_> = list.stream().into_iter().collect();
    list.split(|token| token.to_string() == ",").flat_map(<[_]>::first).flat_map(heads).collect()
}

/// The names at the crate's root that code uses, from a module `depth` levels below it.
fn root_names(code: &[TokenTree], depth: usize) -> Vec<String> {
    let word = |index: usize| match code.get(index) {
        None | Some(TokenTree::Group(_)) => String::new(),
        Some(token) => token.to_string(),
    };
    let leads = |index: usize, name| word(index) == name && word(index + 1) == ":";
    let mut names = Vec::new();
    for (index, token) in code.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = index >= 2 && word(index - 2) == "mod";
            if !(is_module && word(index - 1) == "tests") {
                let inside: Vec<_> = group.stream().into_iter().collect();
                names.extend(root_names(&inside, depth + usize::from(is_module)));
            }
        } else if leads(index, "crate") {
            names.extend(heads(&code[index + 3]));
        } else if (0..depth).all(|level| leads(index + 3 * level, "super")) {
            names.extend(heads(&code[index + 3 * depth]));
        }
    }
    names
}

/// Each layer's name, and the names that the root exports from it.
struct Layers(Vec<Vec<String>>);

impl Layers {
    fn of(root: &str) -> Self {
        let root = tokens(root);
        let after = |keyword: &'static str| {
            root.windows(2).enumerate().filter(move |(_, pair)| pair[0].to_string() == keyword)
        };
        let mut layers: Vec<_> = after("mod").map(|(_, pair)| vec![pair[1].to_string()]).collect();
        for (index, pair) in after("use") {
            let layer = layers.iter_mut().find(|names| names[0] == pair[1].to_string()).unwrap();
            let end = root[index..].iter().position(|token| token.to_string() == ";").unwrap();
            layer.extend(heads(&root[index + end - 1]));
        }
        Self(layers)
    }

    fn height(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|names| names.iter().any(|known| known == name))
    }

    /// What a file, given by its path in `src`, uses of higher layers.
    fn upward(&self, file: &Path, text: &str) -> Vec<String> {
        let module = file.with_extension("");
        let module: Vec<_> = module.iter().filter(|&part| part != "mod").collect();
        let own = self.height(module[0].to_str().unwrap()).unwrap();
        let mut names = root_names(&tokens(text), module.len());
        names.retain(|name| self.height(name).is_none_or(|height| height > own));
        names
    }
}

#[test]
fn no_import_runs_against_the_order() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layers = Layers::of(&fs::read_to_string(src.join("lib.rs")).unwrap());
    let mut faults = Vec::new();
    for entry in WalkDir::new(&src).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&src).unwrap();
        // A stage's tests may run the whole compiler.
        let is_test = file.with_extension("").iter().any(|part| part == "tests");
        if path.extension() == Some("rs".as_ref()) && !is_test && file != "lib.rs" {
            let names = layers.upward(file, &fs::read_to_string(&path).unwrap());
            faults.extend(names.iter().map(|name| format!("{} uses {name}", file.display())));
        }
    }
    assert!(faults.is_empty(), "against the order in src/lib.rs:\n{}", faults.join("\n"));
}

#[test]
fn each_way_to_import_upwards_is_seen() {
    let layers = Layers::of("mod low; mod middle; pub mod high; pub use high::{Peak, summit};");
    let cases: [(&str, &str, &[&str]); 8] = [
        ("middle/a.rs", "use crate::{low::Thing, middle}; use super::high; // crate::high", &[]),
        ("middle/a.rs", "use crate::high::Thing;", &["high"]),
        ("middle/a.rs", "use crate::{low::{A, B}, high::{C, D}};", &["high"]),
        ("middle/a.rs", "fn f() { vec![crate::summit()] }", &["summit"]),
        ("middle/a.rs", "use super::super::Peak;", &["Peak"]),
        ("middle/mod.rs", "use super::high;", &["high"]),
        ("low.rs", "mod inner { use super::super::middle; }", &["middle"]),
        ("low.rs", "use crate::*;", &["*"]),
    ];
    for (file, text, expected) in cases {
        assert_eq!(layers.upward(Path::new(file), text), expected, "{text}");
    }
}
