//! Every operation at many types, on edge values, against LLVM's own code for the host.

use crate::{run, run_with_llvm, targets};
use std::fmt::Write;

/// Each computes `%r`, of type `T`, from `%a`, `%b` and `%c`. `%n` is a valid shift count, and `%d`
/// a positive divisor. `B` is `i1` in the shape of `T`.
const ANY_WIDTH: &[&str] = &[
    "%r = add T %a, %b",
    "%r = sub T %a, %b",
    "%r = mul T %a, %b",
    "%x = and T %a, %b  %y = or T %x, %c  %r = xor T %y, %a",
    "%r = shl T %a, %n",
    "%r = lshr T %a, %n",
    "%r = ashr T %a, %n",
    "%x = icmp slt T %a, %b  %r = select B %x, T %c, T %a",
    "%x = icmp uge T %a, %b  %r = sext B %x to T",
    "%x = icmp ne T %a, %b  %y = icmp sle T %b, %c  %z = and B %x, %y  %r = zext B %z to T",
    "%p = alloca T, align 1  store volatile T %a, ptr %p, align 1  %r = load T, ptr %p, align 1",
];

const UP_TO_128_BITS: &[&str] = &[
    "%r = udiv T %a, %d",
    "%r = sdiv T %a, %d",
    "%r = urem T %a, %d",
    "%r = srem T %a, %d",
    "%r = call T @llvm.abs(T %a, i1 false)",
    "%r = call T @llvm.ctlz(T %a, i1 false)",
    "%r = call T @llvm.cttz(T %a, i1 false)",
    "%r = call T @llvm.ctpop(T %a)",
    "%r = call T @llvm.bitreverse(T %a)",
    "%x = call T @llvm.smin(T %a, T %b)  %r = call T @llvm.umax(T %x, T %c)",
    "%r = call T @llvm.fshl(T %a, T %b, T %c)",
    "%r = call T @llvm.fshr(T %a, T %b, T %c)",
    "%r = call T @llvm.fshl(T %a, T %a, T %c)",
    "%r = call T @llvm.sadd.sat(T %a, T %b)",
    "%r = call T @llvm.ssub.sat(T %a, T %b)",
    "%r = call T @llvm.uadd.sat(T %a, T %b)",
    "%r = call T @llvm.usub.sat(T %a, T %b)",
    "%r = call T @llvm.sshl.sat(T %a, T %n)",
    "%r = call T @llvm.scmp(T %a, T %b)",
    "%x = call {T, B} @llvm.smul.with.overflow(T %a, T %b)  FLAGGED",
    "%x = call {T, B} @llvm.umul.with.overflow(T %a, T %b)  FLAGGED",
    "%x = call {T, B} @llvm.ssub.with.overflow(T %a, T %b)  FLAGGED",
];

const FLAGGED: &str = "%y = extractvalue {T, B} %x, 0  %z = extractvalue {T, B} %x, 1
    %w = sext B %z to T  %r = xor T %y, %w";

/// For scalars of 9 bits or more.
const SCALAR: &[&str] = &[
    "%x = trunc T %a to i7  %r = sext i7 %x to T",
    "%x = sext T %a to i300  %y = lshr i300 %x, 5  %r = trunc i300 %y to T",
    "%x = ashr T %a, 7  %y = shl T %x, 3  %r = xor T %y, -2",
];

const EXACT_DIVISION: &[&str] = &[
    "%x = ashr T %a, 5  %y = mul T %x, -12  %r = sdiv exact T %y, 6",
    "%x = lshr T %a, 5  %y = mul T %x, 20  %r = udiv exact T %y, 10",
];

const VECTOR: &[&str] = &[
    "%r = shufflevector T %a, T %b, <4 x i32> <i32 7, i32 0, i32 0, i32 5>",
    "%i = extractelement T %n, i32 0  %j = and i8 %i, 3  %x = extractelement T %a, i8 %j
     %r = insertelement T %b, i8 %x, i8 %j",
    "%x = call i8 @llvm.vector.reduce.smax(T %a)  %r = insertelement T %b, i8 %x, i32 2",
    "%x = icmp slt T %a, %b  %p = alloca B  store B %x, ptr %p  %y = load B, ptr %p
     %z = bitcast B %y to i4  %w = zext i4 %z to i32  %r = bitcast i32 %w to T",
    "%x = bitcast T %a to <2 x i16>  %y = call <2 x i16> @llvm.bswap(<2 x i16> %x)
     %r = bitcast <2 x i16> %y to T",
];

/// `%x` and `%y` are `%a` and `%b` as floats of type `F`. A float result is left in `%f`.
const FLOAT: &[&str] = &[
    "%g = fadd F %x, %y  %h = fneg F %g  %f = fmul F %h, %x",
    "%f = fdiv F %x, %y",
    "%g = call F @llvm.fabs(F %x)  %f = call F @llvm.copysign(F %g, F %y)",
    "%g = call F @llvm.minimumnum(F %x, F %y)  %f = call F @llvm.maximum(F %g, F 1.0)",
    "%f = sitofp T %a to F",
    "%g = trunc T %a to i7  %f = uitofp i7 %g to F",
    "%g = call i11 @llvm.fptosi.sat(F %x)  %r = sext i11 %g to T",
    "%g = call i16 @llvm.fptoui.sat(F %x)  %f = uitofp i16 %g to F",
    "%g = fcmp une F %x, %y  %h = fcmp olt F %x, %y  %i = xor i1 %g, %h  %r = zext i1 %i to T",
    "%g = fcmp ueq F %x, %y  %h = fcmp ord F %x, %x  %i = xor i1 %g, %h  %r = zext i1 %i to T",
    "%g = call i1 @llvm.is.fpclass(F %x, i32 504)  %r = zext i1 %g to T",
    "%g = call i1 @llvm.is.fpclass(F %x, i32 662)  %r = zext i1 %g to T",
];

/// Makes every NaN the same one.
const FLOAT_RESULT: &str =
    "%bits = bitcast F %f to T  %nan = fcmp uno F %f, %f  %r = select i1 %nan, T -1, T %bits";

const TRIALS: usize = 48;

/// A program that prints a four-byte hash of each operation's results.
fn program(ty: &str, lane_bits: usize, lanes: usize, operations: &[String]) -> String {
    let bits = lane_bits * lanes;
    let mut random = fastrand::Rng::with_seed(bits as u64);
    let mut number = || {
        let digits: String = (0..lanes).flat_map(|_| edge_value(&mut random, lane_bits)).collect();
        format!("W u0x{}", hexadecimal(&digits))
    };
    let inputs: Vec<_> = (0..TRIALS + 2).map(|_| number()).collect();
    let constant = |value: usize| match lanes {
        1 => value.to_string(),
        _ => format!("splat (i{lane_bits} {value})"),
    };
    let (one, shifts) = (constant(1), constant((1 << lane_bits.ilog2()) - 1));

    let mut ir = format!("@inputs = constant [{} x W] [{}]\n", inputs.len(), inputs.join(", "));
    let mut main = String::new();
    for (index, operation) in operations.iter().enumerate() {
        let define = format!("define T @operation{index}(T %a, T %b, T %c, T %n, T %d)");
        writeln!(ir, "{define} {{\n{operation}\nret T %r\n}}").unwrap();
        writeln!(main, "call void @try(ptr @operation{index})").unwrap();
    }
    let padded = bits.next_multiple_of(32) + 32;
    let mut mix = format!("%wide = zext W %result to i{padded}\n%hash0 = mul i32 %hash, 1\n");
    for (index, shift) in (0..bits).step_by(32).enumerate() {
        let next = index + 1;
        writeln!(
            mix,
            "%moved{index} = lshr i{padded} %wide, {shift}
            %word{index} = trunc i{padded} %moved{index} to i32
            %turned{index} = call i32 @llvm.fshl(i32 %hash{index}, i32 %hash{index}, i32 7)
            %hash{next} = add i32 %turned{index}, %word{index}"
        )
        .unwrap();
    }
    let hash = format!("%hash{}", bits.div_ceil(32));
    let load = |name: &str, step: usize| {
        format!(
            "%{name}.at = getelementptr W, ptr %at, i32 {step}
            %{name}.bits = load W, ptr %{name}.at  %{name} = bitcast W %{name}.bits to T"
        )
    };
    let (a, b, c) = (load("a", 0), load("b", 1), load("c", 2));
    let print = [0, 8, 16, 24].map(|shift| {
        format!("%byte{shift} = lshr i32 {hash}, {shift}  call i32 @putchar(i32 %byte{shift})\n")
    });
    let print = print.concat();
    write!(
        ir,
        "declare i32 @putchar(i32)
        define i32 @main() {{ {main} ret i32 0 }}
        define void @try(ptr %operation) {{
        entry:
            br label %loop
        loop:
            %trial = phi i32 [0, %entry], [%next, %loop]
            %hash = phi i32 [0, %entry], [{hash}, %loop]
            %at = getelementptr W, ptr @inputs, i32 %trial
            {a} {b} {c}
            %n = and T %b, {shifts}  %half = lshr T %b, {one}  %d = or T %half, {one}
            %r = call T %operation(T %a, T %b, T %c, T %n, T %d)
            %result = bitcast T %r to W
            {mix}
            %next = add i32 %trial, 1  %more = icmp ult i32 %next, {TRIALS}
            br i1 %more, label %loop, label %done
        done:
            {print} ret void
        }}"
    )
    .unwrap();
    let flag = if lanes == 1 { "i1".into() } else { format!("<{lanes} x i1>") };
    let ir = ir.replace("FLAGGED", FLAGGED).replace('T', ty).replace('B', &flag);
    declare_intrinsics(&ir.replace('W', &format!("i{bits}")))
}

/// Binary digits, from the top: up to three runs, each of zeros, ones or noise.
fn edge_value(random: &mut fastrand::Rng, bits: usize) -> Vec<char> {
    let kinds = [(); 3].map(|()| random.u8(..3));
    let (top, bottom) = (random.usize(..3), random.usize(..5));
    let kind =
        |index: usize| kinds[usize::from(index >= top) + usize::from(index + bottom >= bits)];
    (0..bits)
        .map(|index| ['0', '1', if random.bool() { '1' } else { '0' }][usize::from(kind(index))])
        .collect()
}

fn hexadecimal(binary: &str) -> String {
    let digit =
        |chunk| format!("{:x}", u8::from_str_radix(str::from_utf8(chunk).unwrap(), 2).unwrap());
    binary.as_bytes().rchunks(4).rev().map(digit).collect()
}

/// Gives each call to an intrinsic a declaration and a name of its own. LLVM corrects the suffix.
fn declare_intrinsics(ir: &str) -> String {
    let (mut text, mut declarations) = (String::new(), String::new());
    for (index, piece) in ir.split("call ").enumerate() {
        text.push_str(if index == 0 { "" } else { "call " });
        let Some((head, rest)) = piece.split_once('(').filter(|(head, _)| head.contains("@llvm."))
        else {
            text.push_str(piece);
            continue;
        };
        let arguments = rest.split_once(')').unwrap().0.split(", ");
        let types: Vec<_> =
            arguments.map(|argument| argument.rsplit_once(' ').unwrap().0).collect();
        write!(text, "{head}.i{index}({rest}").unwrap();
        writeln!(declarations, "declare {head}.i{index}({})", types.join(", ")).unwrap();
    }
    declarations + &text
}

fn check(ty: &str, lane_bits: usize, lanes: usize, operations: Vec<String>) {
    let ir = program(ty, lane_bits, lanes, &operations);
    let expected = run_with_llvm(&ir);
    assert_eq!(expected.len(), 4 * operations.len());
    for target in targets() {
        let actual = run(&target, &ir);
        assert_eq!(actual.len(), expected.len());
        let hashes = operations.iter().zip(actual.chunks(4).zip(expected.chunks(4)));
        let wrong: Vec<_> =
            hashes.filter(|(_, (ours, theirs))| ours != theirs).map(|(text, _)| text).collect();
        assert!(wrong.is_empty(), "wrong for {ty} on {}: {wrong:#?}", target.triple());
    }
}

fn join(tables: &[&[&str]]) -> Vec<String> {
    tables.concat().into_iter().map(String::from).collect()
}

fn check_integers(widths: &[usize]) {
    for &bits in widths {
        let operations = match bits {
            ..=8 => join(&[ANY_WIDTH, UP_TO_128_BITS]),
            9..=128 => join(&[ANY_WIDTH, UP_TO_128_BITS, SCALAR, EXACT_DIVISION]),
            _ => join(&[ANY_WIDTH, SCALAR]),
        };
        check(&format!("i{bits}"), bits, 1, operations);
    }
}

#[test]
fn plain_integers() {
    check_integers(&[16, 32, 64, 128]);
}

#[test]
fn odd_integers() {
    check_integers(&[3, 24, 33, 65]);
}

#[test]
fn wide_integers() {
    check_integers(&[136, 192]);
}

#[test]
fn vectors() {
    check("<4 x i8>", 8, 4, join(&[ANY_WIDTH, UP_TO_128_BITS, VECTOR]));
}

#[test]
fn floats() {
    for (float, bits) in [("half", 16), ("float", 32), ("double", 64)] {
        let operations = FLOAT.iter().map(|operation| {
            let result = if operation.contains("%f =") { FLOAT_RESULT } else { "" };
            format!("%x = bitcast T %a to F  %y = bitcast T %b to F  {operation}  {result}")
                .replace('F', float)
        });
        check(&format!("i{bits}"), bits, 1, operations.collect());
    }
}
