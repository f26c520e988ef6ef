"""Random worlds, values and scenarios."""

import math
import random
import struct
from dataclasses import dataclass, field
from typing import Any, Iterator

INTEGERS = [f"{sign}{bits}" for sign in "us" for bits in (8, 16, 32, 64)]
PRIMITIVES = INTEGERS + ["bool", "char", "f32", "f64"] + ["string"] * 4
VARIANTS = ("variant", "enum", "option", "result")
KEYWORDS = ["type", "match", "self", "fn", "async", "await", "loop", "use", "crate", "super"]
CHARACTERS = "ab z\0\x7f\x80\xe9\xff\u0100\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0001f980\U0010ffff"
MEMORY_SIZE = 65536
# The guest is told which handles to drop by the bits of a `u64`.
MOST_HANDLES = 24

# An integer, a float, a `bool` or a `str`; a list for a list, a record or a tuple; a tag and a
# payload for a variant; the bits of flags; and for a handle, its representation if the resource is
# the host's, and otherwise which of those that the host has been given.
Value = Any


@dataclass
class Type:
    kind: str
    members: list[tuple[str, "Type | None"]] = field(default_factory=list)
    # That of a definition, or of a handle's resource.
    name: str = ""
    interface: str = "shapes"

    def parts(self) -> list["Type"]:
        return [ty for _, ty in self.members if ty]

    def holds(self, test: str) -> bool:
        return test in (self.kind, self.name) or any(ty.holds(test) for ty in self.parts())

    def wit(self) -> str:
        if self.kind == "borrow":
            return f"borrow<{self.name}>"
        if self.name or not self.members:
            return self.name or self.kind
        parts = [ty.wit() if ty else "_" for _, ty in self.members[self.kind == "option":]]
        while parts and parts[-1] == "_":
            parts.pop()
        return f"{self.kind}<{', '.join(parts)}>" if parts else self.kind

    def flat(self) -> list[str]:
        """The core types that it flattens to."""
        if self.kind in ("string", "list"):
            return ["i32", "i32"]
        if self.kind in ("record", "tuple"):
            return [core for ty in self.parts() for core in ty.flat()]
        if self.kind not in VARIANTS:
            return [{"u64": "i64", "s64": "i64", "f32": "f32", "f64": "f64"}.get(self.kind, "i32")]
        cases = [ty.flat() for ty in self.parts()]
        columns = [{case[i] for case in cases if i < len(case)} for i in range(max(map(len, cases), default=0))]
        return ["i32"] + [min(it) if len(it) == 1 else "i32" if it == {"i32", "f32"} else "i64" for it in columns]

    def handles(self, value: Value) -> Iterator["Type"]:
        """The handles in a value, in the order in which they are lowered."""
        if self.kind in ("own", "borrow"):
            yield self
        for ty, part in self.split(value):
            yield from ty.handles(part)

    def split(self, value: Value) -> list[tuple["Type", Value]]:
        if self.kind == "list":
            return [(self.parts()[0], element) for element in value]
        if self.kind in ("record", "tuple"):
            return list(zip(self.parts(), value))
        payload = self.members[value[0]][1] if self.kind in VARIANTS else None
        return [(payload, value[1])] if payload else []


U32, U64 = Type("u32"), Type("u64")
OWN_A, BORROW_A = Type("own", name="a"), Type("borrow", name="a")
OWN_G, BORROW_G = Type("own", name="g", interface="guest"), Type("borrow", name="g", interface="guest")


def tuple_of(types: list[Type]) -> Type:
    return Type("tuple", [(f"p{index}", ty) for index, ty in enumerate(types)])


@dataclass
class Function:
    name: str
    params: list[Type]
    result: Type | None = None

    def wit(self) -> str:
        params = ", ".join(f"p{index}: {ty.wit()}" for index, ty in enumerate(self.params))
        return f"  {self.name}: func({params}){f' -> {self.result.wit()}' if self.result else ''};"


# `guest.c` implements these, and imports the next.
MAKE, KEEP, GIVE = Function("make", [U32], OWN_G), Function("keep", [OWN_G], U32), Function("give", [OWN_A], U32)
PEEK, ACT = Function("peek", [BORROW_G, OWN_G], U32), Function("act", [U32, U32], U32)
DROP = Function("drop", [OWN_G])
FIXED_IMPORTS = [
    Function("ping", [U32]),
    Function("accept", [OWN_A]),
    Function("look", [BORROW_A]),
    Function("both", [BORROW_A, OWN_A]),
]
ACTIONS = 8


@dataclass
class Call:
    """A call of an export, and what the import of the same name is to return."""
    function: Function
    arguments: list[Value]
    answer: Value = None

    def borrows(self, resource: str) -> int:
        """The handles that a new instance is lent, as a mask."""
        handles = tuple_of(self.function.params).handles(self.arguments)
        return sum(2 << i for i, ty in enumerate(handles) if (ty.kind, ty.name) == ("borrow", resource))


# A call, and the arguments of `plan`, which `guest.c` explains.
Step = tuple[int, tuple[int, ...]]
HONEST = (0, 0, 0, 0)


class World:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.encoding = self.pick(["utf8"] * 4 + ["utf16", "compact-utf16"])
        self.definitions: list[Type] = []
        # Each of these exports passes its arguments on to an import, and returns its result.
        self.relays = [self.relay(f"relay{index}") for index in range(5)]
        lists = [Type("list", [("", self.type(2, ["a", "g", "g"], False))]) for _ in range(2)]
        self.echoes = [Function(f"echo{index}", [ty], ty) for index, ty in enumerate(lists)]
        self.exports = self.relays + self.echoes + [MAKE, KEEP, GIVE, PEEK, ACT]
        self.imports = self.relays + FIXED_IMPORTS
        self.calls: list[Call] = []
        # Each scenario has a new instance, and ends at its first error.
        self.scenarios: list[list[Step]] = []

    # Only `random()` is promised to give the same numbers in every version of Python.
    def below(self, limit: int) -> int:
        return int(self.random.random() * limit)

    def pick(self, choices: Any) -> Any:
        return choices[self.below(len(choices))]

    def labels(self, count: int) -> list[str]:
        first = self.below(3 * len(KEYWORDS))
        return (KEYWORDS[first:first + 2] + [f"m{index}" for index in range(count)])[:count]

    def type(self, depth: int, resources: list[str], may_borrow: bool) -> Type:
        def member() -> Type:
            return self.type(depth - 1, resources, may_borrow)

        def maybe() -> Type | None:
            return member() if self.below(4) else None

        leaves = ["primitive"] * 7 + ["enum", "flags", "handle"]
        kind = self.pick(leaves if depth == 0 else ["primitive", "list"] * 2 + ["record", "tuple", *VARIANTS])
        match kind:
            case "primitive":
                return Type(self.pick(PRIMITIVES))
            case "handle":
                name, is_borrow = self.pick(resources), may_borrow and self.below(2)
                return Type("borrow" if is_borrow else "own", [], name, "guest" if name == "g" else "shapes")
            case "list":
                return Type(kind, [("", member())])
            case "option":
                return Type(kind, [("none", None), ("some", member())])
            case "result":
                return Type(kind, [("ok", maybe()), ("err", maybe())])
            case "tuple":
                return tuple_of([member() for _ in range(self.pick([1, 2, 2, 3, 4, 13 if depth == 1 else 2]))])
        sizes = {"enum": [1, 2, 3, 3, 5, 5, 9, 256, 257], "flags": [1, 3, 8, 9, 16, 17, 32]}
        labels = self.labels(self.pick(sizes.get(kind, [1, 2, 3, 4, 5])))
        payload = {"record": member, "variant": maybe}.get(kind, lambda: None)
        ty = Type(kind, [(label, payload()) for label in labels])
        ty.name, ty.interface = f"t{len(self.definitions)}", "guest" if ty.holds("g") else "shapes"
        self.definitions.append(ty)
        return ty

    def relay(self, name: str) -> Function:
        count = self.pick([0, 1, 1, 2, 3, 4, 9])
        params = [self.type(self.below(4 if count < 4 else 2), ["a", "b"], True) for _ in range(count)]
        return Function(name, params, self.type(self.below(4), ["a", "b"], False) if self.below(6) else None)

    def value(self, ty: Type) -> Value:
        match ty.kind:
            case "bool":
                return self.below(2) == 1
            case "char":
                return self.pick(CHARACTERS)
            case "string":
                alphabet = CHARACTERS[:self.pick([4, 9, len(CHARACTERS)])]
                return "".join(self.pick(alphabet) for _ in range(self.pick([0, 1, 3, 7, 12, 70])))
            case "f32" | "f64":
                number = self.pick([0.0, -0.0, math.inf, math.nan, 1e-42] + [self.random.random() * 1e6 - 5e5] * 5)
                return struct.unpack("f", struct.pack("f", number))[0] if ty.kind == "f32" else number
            case "own" | "borrow":
                return self.below(8) if ty.name == "g" else self.pick([0, 1, 77, self.below(1 << 32)])
            case "flags":
                return self.below(1 << len(ty.members))
            case "list":
                return [self.value(ty.parts()[0]) for _ in range(self.pick([0, 1, 2, 2, 3, 5]))]
            case "record" | "tuple":
                return [self.value(part) for part in ty.parts()]
            case kind if kind in VARIANTS:
                tag = self.pick([self.below(len(ty.members))] * 3 + [len(ty.members) - 1])
                payload = ty.members[tag][1]
                return (tag, self.value(payload) if payload else None)
        bits = int(ty.kind[1:])
        number = self.pick([0, 1, -1, 1 << bits - 1] + [self.below(1 << 32) << 32 | self.below(1 << 32)] * 4)
        least = -(1 << bits - 1) if ty.kind[0] == "s" else 0
        return (number - least) % (1 << bits) + least

    def call(self, function: Function, arguments: list[Value] | None = None) -> int:
        call = Call(function, arguments or [])
        ty = tuple_of(function.params + [function.result or U32])
        while arguments is None:
            values = self.value(ty)
            if len(list(ty.handles(values))) <= MOST_HANDLES:
                arguments, call = [], Call(function, values[:-1], values[-1])
            elif not self.below(50):
                return self.call(MAKE, [0])
        if call not in self.calls or function in self.relays + self.echoes:
            self.calls.append(call)
            return len(self.calls) - 1
        return self.calls.index(call)

    def fault(self) -> tuple[int, ...]:
        what = self.pick([1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 6, 6, 7, 8, 9])
        if what in (2, 5):
            return (what, self.below(1000), 0, self.pick([0, 1, 2, 5, 0x80, 0xc0, 0xd8, 0xdc, 0xed, 0xf4, 0xff]))
        if self.below(3) == 0:
            return (what, self.below(1000), 1, self.pick([1, 1, 2, 4, 8, -1, -4, 256, 1 << 31, 1 << 32]) % (1 << 64))
        edges = [0, 1, 2, 3, 256, 0xd800, 0xdfff, 0x110000, 1 << 29, 1 << 30, 1 << 31, (1 << 32) - 8, (1 << 64) - 1]
        near_end = MEMORY_SIZE - self.pick([0, 0, 1, 4, 8, 16, 24, -1, -8])
        return (what, self.below(1000), *self.pick([(0, self.pick(edges))] * 2 + [(0, near_end), (2, self.below(40))]))

    def walk(self) -> list[Step]:
        """Passes handles to and fro. Most steps are lawful, so that the tables get a history."""
        steps = []
        for _ in range(16):
            g, other = self.below(4), self.below(4)
            function, arguments = self.pick(
                [(MAKE, [self.below(2)]), (GIVE, [7 + self.below(2)])] * 3
                + [(ACT, [self.below(ACTIONS - 2), 99])] * 8
                + [(KEEP, [0]), (DROP, [0]), (PEEK, [1, 0])] * 2
                + [self.pick([(ACT, [self.below(ACTIONS), g]), (KEEP, [g]), (PEEK, [g // 2, other // 2])])]
            )
            if function in (KEEP, DROP, PEEK) and self.below(8):
                steps += [(self.call(MAKE, [self.below(2)]), HONEST + (0, 0)) for _ in arguments]
            steps.append((self.call(function, arguments), HONEST + (0, 0)))
        return steps

    def add_scenarios(self, faults: int) -> None:
        resources = [(self.call(MAKE, [rep % 2]), HONEST + (0, 0)) for rep in range(8)]
        for function in (self.relays + self.echoes) * 3:
            index = self.call(function)
            before = resources if tuple_of(function.params).holds("g") else []
            drops = tuple(self.calls[index].borrows(resource) for resource in "ab")
            plans = [HONEST + drops] + [self.fault() + drops for _ in range(faults)]
            plans += [HONEST + (drops[0] & drops[0] - 1, 0)] * any(drops)
            self.scenarios += [before + [(index, plan)] for plan in plans]
        self.scenarios += [resources[:2] + self.walk() for _ in range(faults // 2)]

    def wit(self) -> str:
        def definitions(interface: str) -> Iterator[str]:
            for ty in self.definitions:
                form = "%{}: {}" if ty.kind == "record" else "%{}({})"
                members = [form.format(name, part.wit()) if part else f"%{name}" for name, part in ty.members]
                if ty.interface == interface:
                    yield f"  {ty.kind} {ty.name} {{ {', '.join(members)} }}"

        shared = ", ".join(["a", "b"] + [ty.name for ty in self.definitions if ty.interface == "shapes"])
        use = f"  use shapes.{{{shared}}};"
        return "\n".join([
            "package test:random;",
            "interface shapes {", "  resource a;", "  resource b;", *definitions("shapes"), "}",
            "interface host {", use, *(function.wit() for function in self.imports), "}",
            "interface guest {", use, "  resource g;", *definitions("guest"),
            *(function.wit() for function in self.exports), "}",
            "world random {", "  import host;", "  export guest;",
            "  export plan: func(what: u32, index: u32, how: u32, value: u64, a: u64, b: u64);",
            "  export digest: func() -> u64;", "}", "",
        ])
