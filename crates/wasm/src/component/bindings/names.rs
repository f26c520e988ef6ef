//! Rust's names for WIT's.

use crate::component::world::{Direction, Function, World};
use rustc_hash::FxHashMap;

const KEYWORDS: &str = "Self abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

/// Identifiers that must differ. It holds the last number that was put after each.
#[derive(Default)]
pub(super) struct Namespace(FxHashMap<String, usize>);

impl Namespace {
    /// A keyword or one of `reserved` gets an underscore, and a name that is taken gets a number.
    pub fn claim(&mut self, mut name: String, reserved: &[&str]) -> String {
        if KEYWORDS.split(' ').any(|keyword| keyword == name) || reserved.contains(&&*name) {
            name.push('_');
        }
        let mut unique = name.clone();
        while self.0.contains_key(&unique) {
            let count = self.0.get_mut(&name).expect("the plain name was taken first");
            *count += 1;
            unique = format!("{}_{count}", name.trim_end_matches('_'));
        }
        self.0.insert(unique.clone(), 1);
        unique
    }
}

fn words(name: &str) -> impl Iterator<Item = String> {
    let words = name.split(|it: char| !it.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

pub(super) fn snake(name: &str) -> String {
    words(name).collect::<Vec<_>>().join("_")
}

pub(super) fn camel(name: &str) -> String {
    words(name).map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

/// The names of a world's interfaces and types.
pub(super) struct Names {
    pub interfaces: Vec<String>,
    /// Each within its module.
    pub definitions: Vec<String>,
}

impl Names {
    pub fn new(world: &World) -> Self {
        let mut modules = FxHashMap::<_, Namespace>::default();
        let definitions = world.definitions.iter().map(|it| {
            let reserved = ["Borrow", "List", "Option", "Result", "Str"];
            modules.entry(it.interface).or_default().claim(camel(&it.name), &reserved)
        });
        Self { definitions: definitions.collect(), interfaces: interfaces(world) }
    }

    /// `name`, after that of its interface.
    pub fn qualified(&self, interface: Option<usize>, name: &str) -> String {
        snake(&format!("{} {name}", interface.map_or("", |index| &self.interfaces[index])))
    }

    pub fn function(&self, function: &Function) -> String {
        let name = match function.name.split_once(']') {
            Some(("[constructor", resource)) => format!("{resource}.new"),
            Some((_, name)) => name.into(),
            None => function.name.clone(),
        };
        self.qualified(function.interface, &name)
    }
}

/// Of `namespace:package/interface@version`, as little as tells each from the others.
fn interfaces(world: &World) -> Vec<String> {
    let spellings = |name: &str| {
        let path = name.split('@').next().unwrap_or(name);
        let after = |separator| path.rsplit(separator).next().unwrap_or(path);
        [after('/'), after(':'), path, name].map(snake)
    };
    let mut uses = FxHashMap::<_, usize>::default();
    for interface in &world.interfaces {
        for spelling in spellings(&interface.name).into_iter().enumerate() {
            *uses.entry((interface.direction, spelling)).or_default() += 1;
        }
    }
    let mut modules = FxHashMap::<Direction, Namespace>::default();
    let names = world.interfaces.iter().map(|interface| {
        let mut spellings = spellings(&interface.name).into_iter().enumerate();
        let unique = spellings.find(|it| uses[&(interface.direction, it.clone())] == 1);
        let name = unique.map_or_else(|| snake(&interface.name), |(_, name)| name);
        modules.entry(interface.direction).or_default().claim(name, &[])
    });
    names.collect()
}
