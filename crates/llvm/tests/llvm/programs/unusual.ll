; What clang does not write for these targets, though rustc or a person may.

declare void @harness_exit(i16 zeroext)
declare void @llvm.va_start.p0(ptr)

@cell = global i32 5, align 4
@real = global float 1.5, align 4
@bits = global <10 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1>, align 2
@difference = global i16 trunc (i32 sub (
  i32 ptrtoint (ptr getelementptr (i32, ptr @cell, i32 3) to i32),
  i32 ptrtoint (ptr @cell to i32)) to i16), align 2

define void @check(i1 %holds, i16 %status) {
  br i1 %holds, label %fine, label %wrong
wrong:
  call void @harness_exit(i16 %status)
  unreachable
fine:
  ret void
}

define i64 @second(ptr %named, ...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %first = va_arg ptr %list, i32
  %again = va_arg ptr %list, i32
  %second = va_arg ptr %list, i64
  ret i64 %second
}

define { i1, [2 x i24] } @nested(i1 signext %flag, i24 signext %number) {
  %some = insertvalue { i1, [2 x i24] } poison, i1 %flag, 0
  %all = insertvalue { i1, [2 x i24] } %some, i24 %number, 1, 1
  ret { i1, [2 x i24] } %all
}

define zeroext i16 @main() {
  %old = atomicrmw add ptr @cell, i32 2 seq_cst
  %swap = cmpxchg ptr @cell, i32 7, i32 %old acquire monotonic
  %swapped = extractvalue { i32, i1 } %swap, 1
  call void @check(i1 %swapped, i16 1)
  fence syncscope("singlethread") seq_cst
  %now = load atomic i32, ptr @cell monotonic, align 4
  %is5 = icmp eq i32 %now, 5
  call void @check(i1 %is5, i16 2)

  %before = atomicrmw fadd ptr @real, float 2.0 monotonic
  %after = load atomic float, ptr @real acquire, align 4
  %product = fmul float %before, %after
  %is5.25 = fcmp oeq float %product, 5.25
  call void @check(i1 %is5.25, i16 3)

  %mask = load i10, ptr @bits
  %is517 = icmp eq i10 %mask, 517
  call void @check(i1 %is517, i16 4)
  %bytes = load i16, ptr @difference
  %is12 = icmp eq i16 %bytes, 12
  call void @check(i1 %is12, i16 5)

  %long = call i64 (ptr, ...) @second(ptr null, i32 1, i32 2, i64 -77777777777)
  %passed = icmp eq i64 %long, -77777777777
  call void @check(i1 %passed, i16 6)

  %both = call { i1, [2 x i24] } @nested(i1 signext true, i24 signext -2)
  %flag = extractvalue { i1, [2 x i24] } %both, 0
  %number = extractvalue { i1, [2 x i24] } %both, 1, 1
  %kept = icmp eq i24 %number, -2
  %right = icmp eq i1 %flag, %kept
  %all = and i1 %right, %kept
  call void @check(i1 %all, i16 7)
  ret i16 0
}
