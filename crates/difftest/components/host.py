"""The Rust source of the firmware that runs a world's scenarios."""

import struct
from pathlib import Path

from world import DROP, INTEGERS, KEYWORDS, VARIANTS, Call, Function, Type, Value, World, tuple_of

NUMBERS = INTEGERS + ["f32", "f64"]

PLAIN = """
type Instance<'ram> = bindings::Instance<'ram>;
fn new<'ram>(ram: &'ram mut [u64], _: &mut [u64], host: &mut Host) -> Result<Instance<'ram>, Error> {
    Instance::new(ram, host, 32768, 0)
}
"""
# So little fuel suspends the guest in every kind of call, `realloc` included.
ASYNC = """
type Instance<'ram> = bindings::Instance<'ram, bindings::TimeSlice>;
async fn new<'ram>(ram: &'ram mut [u64], stack: &'ram mut [u64], host: &mut Host) -> Result<Instance<'ram>, Error> {
    Instance::new(ram, stack, host, bindings::TimeSlice(7), 1).await
}
"""


def field(label: str) -> str:
    return label + "_" * (label in KEYWORDS)


def case(ty: Type, tag: int) -> str:
    name = ty.members[tag][0].capitalize().replace("Self", "Self_")
    return f"{path(ty)}::{name}" if ty.name else name


def path(ty: Type) -> str:
    return f"{ty.interface}::{ty.name.upper()}"


class Source:
    def __init__(self, world: World) -> None:
        self.world = world
        self.is_utf8 = world.encoding == "utf8"
        self.shown: dict[str, str] = {}

    def type(self, ty: Type | None, lifetime: str = "'_") -> str:
        """How the bindings should spell a type."""
        if ty is None:
            return "()"
        if ty.name:
            generics = f"<{lifetime}>" * (ty.holds("string") or ty.holds("list"))
            return f"Borrow<{path(ty)}>" if ty.kind == "borrow" else path(ty) + generics
        parts = "".join(f"{self.type(part, lifetime)}, " for _, part in ty.members[ty.kind == "option":])
        match ty.kind:
            case "string":
                return f"&{lifetime} str" if self.is_utf8 else f"bindings::Str<{lifetime}>"
            case "list":
                return f"&{lifetime} [{parts[:-2]}]" if ty.parts()[0].kind in NUMBERS else f"List<{lifetime}, {parts}>"
            case "tuple":
                return f"tuples::Tuple13<{parts}>" if len(ty.members) == 13 else f"({parts})"
            case "option" | "result":
                return f"{ty.kind.capitalize()}<{parts}>"
        return ty.kind.replace("s", "i")

    def value(self, ty: Type, value: Value) -> str:
        parts = [self.value(*it) for it in ty.split(value)]
        listed = "".join(f"{part}, " for part in parts)
        match ty.kind:
            case "bool":
                return str(value).lower()
            case "char" | "string":
                text = "".join(f"\\u{{{ord(it):x}}}" for it in value)
                if ty.kind == "char":
                    return f"'{text}'"
                return f'"{text}"' if self.is_utf8 else f'bindings::Str::new("{text}")'
            case "f32" | "f64":
                bits = int.from_bytes(struct.pack("<f" if ty.kind == "f32" else "<d", value), "little")
                return f"{ty.kind}::from_bits({bits})"
            case "own" | "borrow":
                handle = f"host.g({value})" if ty.name == "g" else f"{path(ty)}({value})"
                return f"Borrow({handle})" if ty.kind == "borrow" else handle
            case "flags":
                return f"{path(ty)}::from_bits_truncate({value})"
            case "list":
                elements = f"&[{listed}]" if ty.holds("g") else f"const {{ &[{listed}] }}"
                return elements if ty.parts()[0].kind in NUMBERS else f"List::new({elements})"
            case "tuple":
                return f"{'tuples::Tuple13' * (len(parts) == 13)}({listed})"
            case "record":
                fields = (f"{field(name)}: {part}" for (name, _), part in zip(ty.members, parts))
                return f"{path(ty)} {{ {', '.join(fields)} }}"
            case kind if kind in VARIANTS:
                return case(ty, value[0]) + (f"({listed})" if parts else "(())" * (kind == "result"))
        return str(value)

    def show(self, ty: Type) -> None:
        """Implements `Show` for a type and its parts."""
        for part in ty.parts():
            self.show(part)
        name, generics = self.type(ty, "'a"), ""
        match ty.kind:
            case "string" if not self.is_utf8:
                body = "host.each(value.chars())"
            case "flags":
                body = "value.bits().show(host)"
            case "enum":
                body = "host.case(*value as u32, &())"
            case "record":
                body = f"host.all(&[{', '.join(f'&value.{field(label)}' for label, _ in ty.members)}])"
            case "tuple":
                indices = range(len(ty.members))
                types, generics = "".join(f"T{i}, " for i in indices), "".join(f"T{i}: Show, " for i in indices)
                name = f"tuples::Tuple13<{types}>" if len(indices) == 13 else f"({types})"
                body = f"host.all(&[{', '.join(f'&value.{i}' for i in indices)}])"
            case "variant":
                arms = (
                    f"{case(ty, tag)}{'(it)' * bool(part)} => host.case({tag}, &{'[it].as_slice()' if part else '()'})"
                    for tag, (_, part) in enumerate(ty.members)
                )
                body = f"match value {{ {', '.join(arms)} }}"
            case _:
                return
        self.shown[name] = f"show! {{ {{{generics}}} {name}, |value, host| {body}; }}\n"

    def method(self, function: Function) -> str:
        params = "".join(f", p{i}: {self.type(ty)}" for i, ty in enumerate(function.params))
        arguments = ", ".join(f"&p{i}" for i in range(len(function.params)))
        answer = "()"
        if function.result:
            calls = [it for it in enumerate(self.world.calls) if it[1].function is function]
            arms = "".join(f"{i} => {self.value(function.result, it.answer)}, " for i, it in calls)
            answer = f"match self.call {{ {arms}_ => unreachable!() }}"
        return f"""
    async fn host_{function.name}(&mut self{params}) -> Result<{self.type(function.result)}, Trap> {{
        self.print("{function.name}", &<[&dyn Show]>::as_ref(&[{arguments}]));
        Ok({answer})
    }}"""

    def call(self, index: int, call: Call) -> str:
        function = call.function
        arguments = "".join(f", {self.value(*it)}" for it in zip(function.params, call.arguments))
        name = "drop_guest_g" if function is DROP else f"call_guest_{function.name}"
        return f"""
        {index} => {{
            let result = instance.{name}(host{arguments}).await?;
            host.begin("{function.name} ->", &result)
        }}"""

    def text(self, is_async: bool) -> str:
        world = self.world
        for function in world.exports:
            for ty in function.params + [function.result or tuple_of([])]:
                if ty.members or ty.kind == "string":
                    self.show(ty)
        drops = "".join(
            f'\n    async fn drop_shapes_{it}(&mut self, it: {it.upper()}) -> Result<(), Trap> '
            '{ Ok(self.print("drop", &it)) }'
            for it in "ab"
        )
        scenarios = "".join(f"    &{scenario},\n" for scenario in world.scenarios)
        text = f"""{Path(__file__).with_name("host.rs").read_text()}{ASYNC if is_async else PLAIN}
{"".join(self.shown.values())}
impl bindings::Host for Host {{{"".join(map(self.method, world.imports))}{drops}
}}

async fn call(instance: &mut Instance<'_>, host: &mut Host) -> Result<(), Error> {{
    Ok(match host.call {{{"".join(self.call(*it) for it in enumerate(world.calls))}
        _ => unreachable!(),
    }})
}}

static SCENARIOS: &[&[Step]] = &[
{scenarios}];
"""
        return text if is_async else text.replace("async fn", "fn").replace(").await", ")").replace("}.await", "}")
