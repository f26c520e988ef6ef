"""The C source of a world's guest."""

from pathlib import Path

from world import Function, World, tuple_of


def relay(function: Function) -> str:
    params = tuple_of(function.params).flat()
    params = params if len(params) <= 16 else ["i32"]
    results = function.result.flat() if function.result else []
    is_stored = len(results) > 1
    returned = "i32" if is_stored else results[0] if results else "void"
    passed = params + ["i32"] * is_stored
    name = function.name
    call = f"host_{name}({', '.join(f'values[{i}].{ty}' for i, ty in enumerate(passed))})"
    body = [f"core values[{len(passed) + 1}], result = {{0}};"]
    body += [f"values[{i}].i64 = 0, values[{i}].{ty} = p{i};" for i, ty in enumerate(params)]
    body += [f"tamper(ARGUMENTS, values, {len(params)}, 0);", "i32 mark = used;"]
    if is_stored:
        body += [
            "mark = used = (used + 7) & -8;",
            f"values[{len(params)}].i32 = result.i32 = allocate(8, {8 * len(results)});",
            f"if (plan.what == BAD_REALLOC && plan.index % 4 == 3) values[{len(params)}].i32 = change(result.i32);",
        ]
    body += [f"{call};" if is_stored or not results else f"result.{returned} = {call};"]
    body += [f"tamper(RESULT, &result, {int(bool(results))}, mark);", "drop_borrows();"]
    body += [f"return result.{returned};"] * bool(results)
    lines = "\n    ".join(body)
    declared = ", ".join(f"{ty} p{i}" for i, ty in enumerate(params)) or "void"
    return f"""
HOST("{name}") {"void" if is_stored else returned} host_{name}({", ".join(passed) or "void"});
GUEST("{name}") {returned} {name}({declared}) {{
    {lines}
}}
{post_return(name, returned)}"""


def post_return(name: str, ty: str) -> str:
    param, store = ("void", "") if ty == "void" else (f"{ty} value", f"result.{ty} = value; ")
    return f'POST_RETURN("{name}") void post_{name}({param}) {{ core result = {{0}}; {store}post_return(result); }}\n'


def source(world: World) -> str:
    text = Path(__file__).with_name("guest.c").read_text() + "".join(map(relay, world.relays))
    for name in (function.name for function in world.echoes):
        text += f'GUEST("{name}") i32 {name}(i32 p, i32 n) {{ return echo(p, n); }}\n{post_return(name, "i32")}'
    return text
