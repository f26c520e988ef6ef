//! The random programs, as LLVM IR.
//!
//! Each definition holds or gives a number that no other has. Each file reports what it finds under
//! every name that it knows, and `main` adds the sizes of the sections that the linker has gathered.

use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use fastrand::Rng;

const FILES: usize = 3;
const NAMES: usize = 24;

/// Sections whose ends the linker marks with `__start_` and `__stop_`.
const SETS: [&str; 2] = ["set", "notes"];

pub struct Sources {
    pub files: Vec<String>,
    pub linker_options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Function,
    Variable,
    Constant,
}

/// How the files share a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sharing {
    /// Nobody defines it.
    Absent,
    /// Each file has its own.
    Local,
    /// One file defines it, and others may offer a weak or common definition.
    Strong,
    Weak,
    Comdat,
    /// Each definition is a common symbol, of its own size.
    Common,
}

#[derive(Default)]
struct File {
    globals: Vec<String>,
    /// The instructions that report.
    body: Vec<String>,
    constructors: Vec<String>,
    used: Vec<String>,
    nodes: Vec<String>,
}

struct Generator {
    rng: Rng,
    /// The type of an `int`.
    word: &'static str,
    /// Whether the linker makes nothing of a call to an absent function.
    may_call_absent: bool,
    files: [File; FILES],
    serial: u32,
    linker_options: Vec<String>,
}

impl Sources {
    pub fn random(seed: u64, target: &Target, preamble: &str) -> Self {
        let mut it = Generator {
            rng: Rng::with_seed(seed),
            word: if target.pointer_type().bits() == 16 { "i16" } else { "i32" },
            may_call_absent: matches!(target.isa(), Isa::Arm(features) if !features.long_calls),
            files: Default::default(),
            serial: 0,
            linker_options: Vec::new(),
        };
        (0..NAMES).for_each(|number| it.name(&format!("g_{number}")));
        it.main();
        let flags = [("wchar_size", it.pick(&[2, 4])), ("min_enum_size", it.pick(&[1, 4]))];
        let files = (0..FILES).map(|number| it.finish(number, preamble, flags)).collect();
        Self { files, linker_options: it.linker_options }
    }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn fresh(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    /// Gives one name a part in each file.
    fn name(&mut self, name: &str) {
        use {Kind::*, Sharing::*};
        let kind = self.pick(&[Function, Function, Variable, Constant]);
        let sharing = self.pick(&[Absent, Local, Strong, Strong, Weak, Comdat]);
        let sharing = if kind == Variable && self.one_in(4) { Common } else { sharing };
        let home = self.rng.usize(..FILES);
        // LLD wants the copies of a comdat to be all weak, or all strong.
        let has_strong_copies = self.one_in(3);
        for file in 0..FILES {
            let weak = self.pick(&["weak", "weak_odr", "linkonce", "linkonce_odr"]);
            let defines = file == home || self.rng.bool();
            match sharing {
                Absent => self.declare(file, name, kind, "extern_weak"),
                Local => self.define(file, name, kind, "internal", false),
                _ if !defines => {
                    let linkage = self.pick(&["external", "extern_weak"]);
                    self.declare(file, name, kind, linkage)
                }
                Common => {
                    let count = self.rng.u32(1..9);
                    self.define_common(file, name, count)
                }
                Strong if file == home => self.define(file, name, kind, "", false),
                Strong | Weak if kind == Variable && self.rng.bool() => {
                    self.define_common(file, name, 1)
                }
                Strong | Weak => self.define(file, name, kind, weak, false),
                Comdat if has_strong_copies => self.define(file, name, kind, "", true),
                Comdat => self.define(file, name, kind, weak, true),
            }
            // Something that nobody reports is left to `--gc-sections`.
            if !defines || sharing == Absent || !self.one_in(5) {
                self.report(file, name, kind, sharing == Absent);
            }
        }
        if (kind, sharing) == (Function, Strong) && self.rng.bool() {
            self.wrap(name);
        }
    }

    fn visibility(&mut self, linkage: &str) -> &'static str {
        if linkage == "internal" { "" } else { self.pick(&["", "", "hidden", "protected"]) }
    }

    fn declare(&mut self, file: usize, name: &str, kind: Kind, linkage: &str) {
        let (word, visibility) = (self.word, self.pick(&["", "", "hidden"]));
        self.files[file].globals.push(match kind {
            Kind::Function => format!("declare {linkage} {visibility} {word} @{name}({word})"),
            _ => format!("@{name} = {linkage} {visibility} global {word}"),
        });
    }

    fn define_common(&mut self, file: usize, name: &str, count: u32) {
        let (word, visibility, align) = (self.word, self.visibility(""), self.pick(&[4, 8, 16]));
        self.files[file].globals.push(format!(
            "@{name} = common {visibility} global [{count} x {word}] zeroinitializer, align {align}"
        ));
    }

    fn define(&mut self, file: usize, name: &str, kind: Kind, linkage: &str, in_comdat: bool) {
        let (word, number, visibility) = (self.word, self.fresh(), self.visibility(linkage));
        let head = format!("{linkage} {visibility}");
        let group = match in_comdat {
            true => Some((name.to_owned(), "any")),
            false => self.one_in(6).then(|| (format!("g_group{number}"), "nodeduplicate")),
        };
        let comdat = group.as_ref().map(|(group, _)| format!("comdat(${group})"));
        let mut lines =
            Vec::from_iter(group.map(|(group, kind)| format!("${group} = comdat {kind}")));
        let beside = comdat.as_ref().map(|comdat| format!(", {comdat}")).unwrap_or_default();
        if kind == Kind::Function {
            let section = self.pick(&["", "", "section \".text.custom\"", "section \"code\""]);
            let attribute = self.pick(&["", "", "", "cold", "hot"]);
            let comdat = comdat.unwrap_or_default();
            // The local variable goes when the function's group does.
            lines.push(format!("@g_state{number} = internal global {word} {number}{beside}"));
            lines.push(format!(
                "define {head} {word} @{name}({word} %x) noinline nounwind {attribute} {section} {comdat} {{
                  %state = load volatile {word}, ptr @g_state{number}
                  %sum = add {word} %state, %x
                  ret {word} %sum
                }}"
            ));
        } else {
            let value = if kind == Kind::Variable && self.one_in(3) { 0 } else { number };
            let (keyword, sections) = match (kind, value) {
                (Kind::Constant, _) => ("constant", [".rodata.custom", "set"]),
                (_, 0) => ("global", [".bss.custom", "zeros"]),
                _ => ("global", [".data.custom", "fast"]),
            };
            let placement = match self.rng.u32(..4) {
                0 => format!(", section \"{}\"{beside}", self.pick(&sections)),
                1 => format!("{beside} #0"),
                _ => beside.clone(),
            };
            // GNU ld warns of a definition that is less aligned than a common symbol.
            lines.push(format!("@{name} = {head} {keyword} {word} {value}, align 16{placement}"));
        }
        if self.one_in(4) {
            // LLD allows only a section of the same group to be linked to one that it drops.
            let node = self.files[file].nodes.len();
            self.files[file].nodes.push(format!("!{node} = !{{ptr @{name}}}"));
            lines.push(format!(
                "@g_note{number} = internal constant {word} 1, section \"notes\"{beside}, !associated !{node}"
            ));
        }
        self.files[file].globals.extend(lines);
        if self.one_in(5) {
            self.files[file].used.push(format!("ptr @{name}"));
        }
        if self.one_in(5) {
            self.constructor(
                file,
                if in_comdat { format!("@{name}") } else { "null".into() },
                &beside,
            );
        }
        if !in_comdat && self.one_in(4) {
            let linkage = self.pick(&["", "weak", "internal"]);
            let (alias, visibility) = (format!("g_alias{number}"), self.visibility(linkage));
            let ty = if kind == Kind::Function { format!("{word} ({word})") } else { word.into() };
            let line = format!("@{alias} = {linkage} {visibility} alias {ty}, ptr @{name}");
            self.files[file].globals.push(line);
            self.report(file, &alias, kind, false);
        }
    }

    /// Adds a function that records, before `main`, that it ran and when.
    fn constructor(&mut self, file: usize, key: String, beside: &str) {
        let (word, number, priority) = (self.word, self.fresh(), self.pick(&[101, 2000, 65535]));
        let comdat = beside.trim_start_matches(',');
        self.files[file].globals.push(format!(
            "define internal void @g_constructor{number}() nounwind {comdat} {{
              %old = load volatile {word}, ptr @history
              %moved = shl {word} %old, 1
              %new = add {word} %moved, {number}
              store volatile {word} %new, ptr @history
              ret void
            }}"
        ));
        self.files[file].constructors.push(format!(
            "{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @g_constructor{number}, ptr {key} }}"
        ));
    }

    /// Has the linker put a function that overwrites the scratch registers in the place of `name`.
    fn wrap(&mut self, name: &str) {
        let (word, number) = (self.word, self.fresh());
        self.linker_options.push(format!("--wrap={name}"));
        self.files[0].globals.push(format!(
            "define {word} @__wrap_{name}({word} %x) nounwind {{
              call void @note({word} %x)
              ret {word} {number}
            }}"
        ));
    }

    /// Notes whether `name` is there, and what it holds or gives.
    fn report(&mut self, file: usize, name: &str, kind: Kind, is_absent: bool) {
        let (word, number) = (self.word, self.fresh());
        let find = match kind {
            Kind::Function => format!("tail call {word} @{name}({word} %x)"),
            _ => format!("load volatile {word}, ptr @{name}"),
        };
        // Values live across the call, or else it comes last.
        let ending = match self.rng.bool() {
            true => format!(
                "%mixed = xor {word} %found, %y  %all = add {word} %mixed, %x  ret {word} %all"
            ),
            false => format!("ret {word} %found"),
        };
        let start = match is_absent && kind == Kind::Function && self.may_call_absent {
            true => format!("call {word} @{name}({word} 1234)\n").repeat(self.rng.usize(..7)),
            false => String::new(),
        };
        let (x, y) = (self.fresh(), self.fresh());
        self.files[file].globals.push(format!(
            "define internal {word} @report_{number}({word} %x, {word} %y) nounwind {{
              {start}
              %null = icmp eq ptr @{name}, null
              br i1 %null, label %absent, label %present
            absent:
              ret {word} -1
            present:
              %found = {find}
              {ending}
            }}"
        ));
        self.files[file].body.push(format!(
            "%r{number} = call {word} @report_{number}({word} {x}, {word} {y})
            call void @note({word} %r{number})"
        ));
        if is_absent && kind == Kind::Function && self.may_call_absent {
            self.files[file].globals.push(format!(
                "define internal void @last_{number}() nounwind {{
                  tail call {word} @{name}({word} 1234)
                  ret void
                }}"
            ));
            self.files[file].body.push(format!("call void @last_{number}()"));
        }
    }

    fn main(&mut self) {
        let word = self.word;
        let bytes = if word == "i16" { 2 } else { 4 };
        let mut body = String::new();
        for number in 0..FILES {
            body += &format!("call void @report{number}()\n");
        }
        for set in SETS {
            let globals = &mut self.files[0].globals;
            globals.extend(
                ["start", "stop"].map(|end| format!("@__{end}_{set} = extern_weak global i8")),
            );
            body += &format!(
                "%{set} = sub {word} ptrtoint (ptr @__stop_{set} to {word}), ptrtoint (ptr @__start_{set} to {word})
                call void @note({word} %{set})\n"
            );
        }
        self.files[0]
            .globals
            .extend((1..FILES).map(|number| format!("declare void @report{number}()")));
        self.files[0].globals.push(format!(
            "@history = global {word} 0
            declare void @harness_write(ptr, {word})
            define void @note({word} %value) nounwind {{
              %slot = alloca {word}
              store {word} %value, ptr %slot
              call void @harness_write(ptr %slot, {word} {bytes})
              ret void
            }}
            define {word} @main() nounwind {{
              {body}
              %history = load volatile {word}, ptr @history
              call void @note({word} %history)
              ret {word} 0
            }}"
        ));
        for file in &mut self.files[1..] {
            file.globals
                .push(format!("@history = external global {word}\ndeclare void @note({word})"));
        }
    }

    fn finish(&self, number: usize, preamble: &str, flags: [(&str, u32); 2]) -> String {
        let File { globals, body, constructors, used, nodes } = &self.files[number];
        let list = |name: &str, ty: &str, entries: &[String], section: &str| match entries.len() {
            0 => String::new(),
            count => format!(
                "@{name} = appending global [{count} x {ty}] [{}]{section}",
                entries.join(", ")
            ),
        };
        let mut lines = vec![preamble.to_owned(), globals.join("\n")];
        lines.push(format!(
            "define void @report{number}() nounwind {{\n{}\nret void\n}}",
            body.join("\n")
        ));
        lines.push(list("llvm.global_ctors", "{ i32, ptr, ptr }", constructors, ""));
        lines.push(list("llvm.used", "ptr", used, ", section \"llvm.metadata\""));
        lines.push(PRAGMA.into());
        lines.extend_from_slice(nodes);
        lines.push("!llvm.module.flags = !{!1000, !1001}".into());
        for (node, (name, value)) in (1000..).zip(flags) {
            lines.push(format!("!{node} = !{{i32 1, !\"{name}\", i32 {value}}}"));
        }
        lines.join("\n") + "\n"
    }
}

/// What `#pragma clang section` gives a variable.
const PRAGMA: &str = r#"attributes #0 = { "bss-section"="pragma_bss" "data-section"="pragma_data" "rodata-section"="pragma_rodata" }"#;
