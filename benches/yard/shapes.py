"""Inputs of any size, whose cost should grow in step with it."""

from collections.abc import Callable

OPERATIONS = ["iadd", "bxor", "imul", "isub"]


def clif(body: str) -> str:
    return f"function %f(i32, i32) -> i32 {{\nblock0(v0: i32, v1: i32):\n{body}}}\n"


def instructions(n: int) -> str:
    body = "".join(f"v{i} = {OPERATIONS[i % 4]} v{i - 1}, v{i - 2 - i * 7 % 23 if i > 24 else 0}\n"
                   for i in range(2, n))
    return clif(f"{body}return v{n - 1}\n")


def constants(n: int) -> str:
    body = "".join(f"v{i} = iconst.i32 {i * 7919 + 70001}\nv{i + 1} = {OPERATIONS[i // 2 % 2 + 1]} v{i - 1}, v{i}\n"
                   for i in range(2, 2 * n, 2))
    return clif(f"{body}return v{2 * n - 1}\n")


def blocks(n: int) -> str:
    def triangle(i: int) -> str:
        v, arm, join = 3 * i - 2, f"block{2 * i - 1}", f"block{2 * i}"
        return (f"v{v + 1} = load.i32 v0+{i % 64 * 4}\nbrif v{v + 1}, {arm}, {join}(v{v})\n"
                f"{arm}:\nv{v + 2} = imul v{v}, v{v + 1}\nstore v{v + 2}, v0\n"
                f"jump {join}(v{v + 2})\n{join}(v{v + 3}: i32):\n")

    return clif("".join(map(triangle, range(1, n // 2 + 1))) + f"return v{n // 2 * 3 + 1}\n")


def functions(n: int) -> str:
    return "".join(f"function %f{i}(i32) -> i32 {{\nfn0 = %f{i // 2}(i32) -> i32\nblock0(v0: i32):\n"
                   f"v1 = iconst.i32 {i}\nv2 = iadd v0, v1\nv3 = call fn0(v2)\nv4 = bxor v3, v0\nreturn v4\n}}\n"
                   for i in range(n))


def cases(n: int) -> str:
    table = "".join(f"i32 {i if i < n / 2 else i * 37}, label %c{i}\n" for i in range(n))
    arms = "".join(f"c{i}:\n%r{i} = call i32 @g(i32 {i * 3})\nbr label %end\n" for i in range(n))
    results = "".join(f", [%r{i}, %c{i}]" for i in range(n))
    return (f"declare i32 @g(i32)\ndefine i32 @f(i32 %x) {{\nswitch i32 %x, label %end [\n{table}]\n"
            f"{arms}end:\n%r = phi i32 [0, %0]{results}\nret i32 %r\n}}\n")


def loops(n: int) -> str:
    body = "".join(f"b{i}:\n%i{i} = phi i32 [0, %l{i}], [%j{i}, %b{i}]\n"
                   f"%a{i} = getelementptr i32, ptr %p, i32 %i{i}\nstore volatile i32 {i}, ptr %a{i}\n"
                   f"%j{i} = add i32 %i{i}, 1\n%c{i} = icmp ult i32 %j{i}, %n\n"
                   f"br i1 %c{i}, label %b{i}, label %l{i + 1}\nl{i + 1}:\nbr label %b{i + 1}\n"
                   for i in range(1, n + 1))
    return f"define void @f(ptr %p, i32 %n) {{\nbr label %l1\nl1:\nbr label %b1\n{body}b{n + 1}:\nret void\n}}\n"


def long_condition(n: int) -> str:
    body = "".join(f"%a{i} = getelementptr i32, ptr %p, i32 {i}\n%v{i} = load i32, ptr %a{i}\n"
                   f"%c{i} = icmp ult i32 %v{i}, {i + 1}\n%s{i + 1} = {'and' if i % 3 else 'or'} i1 %s{i}, %c{i}\n"
                   for i in range(n))
    return (f"declare void @g()\ndefine i32 @f(ptr %p, i1 %s0) {{\n{body}"
            f"br i1 %s{n}, label %a, label %b\na:\ncall void @g()\nret i32 1\nb:\nret i32 0\n}}\n")


def scoped_buffers(n: int) -> str:
    slots = "".join(f"%t{i} = alloca [64 x i8]\n" for i in range(n))
    body = "".join(f"call void @llvm.lifetime.start.p0(ptr %t{i})\ncall void @use(ptr %t{i}, i32 {i})\n"
                   f"call void @llvm.lifetime.end.p0(ptr %t{i})\n" for i in range(n))
    return ("declare void @use(ptr, i32)\ndeclare void @llvm.lifetime.start.p0(ptr)\n"
            f"declare void @llvm.lifetime.end.p0(ptr)\ndefine void @f() {{\n{slots}{body}ret void\n}}\n")


def wat(locals_count: int, body: str) -> str:
    return f'(module (memory 1) (func (export "f") (param i32) (result i32) (local {"i32 " * locals_count})\n{body}))'


def accesses(n: int) -> str:
    body = "".join(f"(local.set 0 (i32.add (local.get 0) (i32.load offset={i % 999} (local.get 0))))\n"
                   for i in range(n))
    return wat(0, f"{body}local.get 0")


def nested_loops(n: int) -> str:
    heads = "".join(f"(local.set {i} (i32.const 0)) loop (i32.store (local.get {i}) (local.get 0))\n"
                    for i in range(1, n + 1))
    tails = "".join(f"(br_if 0 (i32.lt_u (local.tee {i} (i32.add (local.get {i}) (i32.const 1))) (local.get 0))) end\n"
                    for i in range(n, 0, -1))
    return wat(n, f"{heads}{tails}local.get 0")


def while_loops(n: int) -> str:
    heads = "block loop (br_if 1 (i32.load (local.get 0)))\n" * n
    return wat(0, f"{heads}(i32.store (local.get 0) (local.get 0)) {'br 0 end end ' * n}local.get 0")


def many_locals(n: int) -> str:
    body = "".join(f"(if (i32.load offset={4 * i} (local.get 0)) (then (local.set {i + 1} "
                   f"(i32.add (local.get {(i + 7) % n + 1}) (i32.const 1)))))\n" for i in range(n))
    return wat(n, f"(loop {body} (br_if 0 (local.get 1))) (local.get 2)")


# Each shape's file name, its generator, and the larger of the two sizes that are tried.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "instructions.clif": (instructions, 100_000),
    "constants.clif": (constants, 50_000),
    "blocks.clif": (blocks, 20_000),
    "functions.clif": (functions, 20_000),
    "cases.ll": (cases, 20_000),
    "loops.ll": (loops, 5_000),
    "long-condition.ll": (long_condition, 10_000),
    "scoped-buffers.ll": (scoped_buffers, 5_000),
    "accesses.wat": (accesses, 20_000),
    "nested-loops.wat": (nested_loops, 500),
    "while-loops.wat": (while_loops, 5_000),
    "many-locals.wat": (many_locals, 2_000),
}
