"""Runs a world's scenarios on Wasmtime, and gives the lines that `host.rs` should print."""

import math
import re
import struct
from functools import partial, reduce
from typing import Any

import wasmtime
from wasmtime import component

from world import DROP, VARIANTS, Call, Function, Step, Type, Value, World

# The bindings would leave out a variant's tag where Python's types tell the cases apart.
component._types.VariantLikeType._tagged = lambda _: True

RESOURCES = {"a": 1, "b": 2}
CLASSES = {
    "poisoned": "cannot enter component instance",
    "leave": "cannot leave component instance",
    "borrow": "borrow handles still remain",
    "trap": "wasm `unreachable`|out of bounds memory access",
    "pointer": "out of bounds|out-of-bounds|not aligned|unaligned|beyond end of memory",
    "string": "utf-8|utf-16|surrogate",
    "char": "converted integer out of range for `char`",
    "tag": "discriminant",
    "handle": "handle index|resource",
}


def error_line(error: Exception) -> str:
    cause = str(error).strip().splitlines()[-1]
    return "error " + next((name for name, pattern in CLASSES.items() if re.search(pattern, cause)), cause)


class Reference:
    def __init__(self, world: World, wasm: bytes) -> None:
        self.world, self.engine = world, wasmtime.Engine()
        self.component = component.Component(self.engine, wasm)
        self.lines: list[str] = []
        self.held: list[component.ResourceAny] = []
        self.call: Call | None = None
        self.linker = component.Linker(self.engine)
        with self.linker.root() as root:
            with root.add_instance("test:random/shapes") as shapes:
                for name, number in RESOURCES.items():
                    shapes.add_resource(name, component.ResourceType.host(number), partial(self.dropped, name))
            with root.add_instance("test:random/host") as host:
                for function in world.imports:
                    host.add_func(function.name, partial(self.imported, function))

    def print(self, line: str) -> None:
        digest = reduce(lambda total, byte: (total * 31 + byte) % (1 << 32), line.encode(), 0)
        self.lines.append(line if len(line) <= 120 else f"{line[:120]} ... {digest}")

    def dropped(self, name: str, _store: Any, rep: int) -> None:
        self.print(f"drop {name}{rep}")

    def imported(self, function: Function, store: Any, *arguments: Any) -> Any:
        self.print(f"{function.name} {self.all(store, zip(function.params, arguments))}")
        return self.lower(store, function.result, self.call.answer) if function.result and self.call else None

    def lower(self, store: Any, ty: Type, value: Value) -> Any:
        parts = [self.lower(store, *it) for it in ty.split(value)]
        match ty.kind:
            case "own" | "borrow" if ty.name == "g":
                # Passing a handle uses up Python's object, and the host may try it again.
                held = self.held[-1 - value % len(self.held)]
                return component.ResourceAny._from_ptr(wasmtime._ffi.wasmtime_component_resource_any_clone(held.ptr()))
            case "own" | "borrow":
                return component.ResourceHost.own(value, RESOURCES[ty.name]).to_any(store)
            case "flags":
                return {name for bit, (name, _) in enumerate(ty.members) if value >> bit & 1}
            case "list":
                return bytes(parts) if ty.parts()[0].kind == "u8" else parts
            case "tuple":
                return tuple(parts)
            case "record":
                record = component.Record()
                vars(record).update(zip((name for name, _ in ty.members), parts))
                return record
            case "enum":
                return ty.members[value[0]][0]
            case kind if kind in VARIANTS:
                return component.Variant(ty.members[value[0]][0], *parts)
        return value

    def all(self, store: Any, values: Any) -> str:
        return f"[{''.join(self.show(store, *it) + ' ' for it in values)}]"

    def show(self, store: Any, ty: Type | None, value: Any) -> str:
        if ty is None:
            return ""
        labels = [name for name, _ in ty.members]
        match ty.kind:
            case "char":
                return str(ord(value))
            case "string":
                return f"[{''.join(f'{ord(it)} ' for it in value)}]"
            case "f32" | "f64":
                bits = struct.pack("<f" if ty.kind == "f32" else "<d", value)
                return str(1 if math.isnan(value) else int.from_bytes(bits, "little"))
            case "own" if ty.name == "g":
                self.held.append(value)
                return "g"
            case "own" | "borrow":
                return f"{ty.name}{value.to_host(store).rep}"
            case "flags":
                return str(sum(1 << labels.index(name) for name in value))
            case "list":
                return self.all(store, ((ty.parts()[0], element) for element in value))
            case "tuple":
                return self.all(store, zip(ty.parts(), value))
            case "record":
                return self.all(store, ((part, getattr(value, name)) for name, part in ty.members))
            case "enum":
                return f"#{labels.index(value)}"
            case kind if kind in VARIANTS:
                tag = labels.index(value.tag)
                payload = ty.members[tag][1]
                return f"#{tag}" + self.all(store, [(payload, value.payload)]) * bool(payload or kind == "result")
        return str(int(value))

    def scenario(self, steps: list[Step]) -> None:
        store = wasmtime.Store(self.engine)
        instance = self.linker.instantiate(store, self.component)
        guest = instance.get_export_index(store, "test:random/guest")
        self.held = []

        def invoke(name: str, interface: Any, *arguments: Any) -> Any:
            return instance.get_func(store, instance.get_export_index(store, name, interface))(store, *arguments)

        try:
            for index, plan in steps:
                invoke("plan", None, *plan)
                self.call = self.world.calls[index]
                function = self.call.function
                arguments = [self.lower(store, *it) for it in zip(function.params, self.call.arguments)]
                result = arguments[0].drop(store) if function is DROP else invoke(function.name, guest, *arguments)
                self.print(f"{function.name} -> {self.show(store, function.result, result)}")
        except wasmtime.WasmtimeError as error:
            self.print(error_line(error))
        try:
            self.print(f"digest {invoke('digest', None)}")
        except wasmtime.WasmtimeError as error:
            self.print(error_line(error))

    def run(self) -> list[str]:
        for index, steps in enumerate(self.world.scenarios):
            self.print(f"scenario {index}")
            self.scenario(steps)
        return self.lines
