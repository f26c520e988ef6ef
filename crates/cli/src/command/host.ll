; The host of a module that `clif-mcu run` runs. Names in capitals are filled in or added to it.
;
; It reports in records of a kind, a number and perhaps some bytes: see `record` in host.rs.

@__heap_start = external global i8
@__heap_end = external global i8
@instance = internal global ptr null
@nanoseconds = internal global i64 0
@zeros = internal constant [128 x i8] zeroinitializer
@input_used = internal global i32 0
@random_used = internal global i32 0
@trace = internal global [TRACE_SIZE x i8] zeroinitializer, align 4

declare void @harness_write(ptr, WORD)
declare void @harness_exit(WORD)
declare WORD @guest_init(ptr, WORD, WORD)
declare WORD @guest_init_zeroed(ptr, WORD, WORD)
declare WORD @guest_recorder(WORD, ptr, ptr)
declare void @guest_trap(ptr, WORD)
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
declare i32 @llvm.umin.i32(i32, i32)

define internal void @send(i32 %kind, i32 %number) {
  %record = alloca [2 x i32]
  %second = getelementptr i32, ptr %record, i32 1
  store i32 %kind, ptr %record
  store i32 %number, ptr %second
  call void @harness_write(ptr %record, WORD 8)
  ret void
}

define internal void @stop(i32 %kind, i32 %number) {
  call void @send(i32 %kind, i32 %number)
  call void @harness_exit(WORD 0)
  unreachable
}

define internal ptr @context(i32 %offset) {
  %instance = load ptr, ptr @instance
  %context = getelementptr i8, ptr %instance, i32 CONTEXT
  %place = getelementptr i8, ptr %context, i32 %offset
  ret ptr %place
}

define internal void @copy_in(i32 %address, ptr %from, i32 %length) {
  br i1 IS_PAGED, label %paged, label %flat
flat:
  %place = call ptr @context(i32 %address)
  br label %copy
paged:
  %field = call ptr @context(i32 RESERVE)
  %reserve = load ptr, ptr %field
  %context = call ptr @context(i32 0)
  %reserved = call ptr %reserve(ptr %context, i32 %address, i32 %length)
  %failed = icmp eq ptr %reserved, null
  br i1 %failed, label %full, label %copy
full:
  %instance = load ptr, ptr @instance
  call void @guest_trap(ptr %instance, WORD OUT_OF_RAM)
  unreachable
copy:
  %to = phi ptr [ %place, %flat ], [ %reserved, %paged ]
  call void @llvm.memcpy.p0.p0.i32(ptr %to, ptr %from, i32 %length, i1 false)
  ret void
}

define i32 @guest_import_mcu_wasi_write(ptr %instance, i32 %fd, i32 %start, i32 %length) {
entry:
  br label %next
next:
  %address = phi i32 [ %start, %entry ], [ %after, %send ]
  %left = phi i32 [ %length, %entry ], [ %rest, %send ]
  br i1 IS_PAGED, label %paged, label %flat
flat:
  %place = call ptr @context(i32 %address)
  br label %send
paged:
  %field = call ptr @context(i32 PIECE)
  %find = load ptr, ptr %field
  %context = call ptr @context(i32 0)
  %piece = call i64 %find(ptr %context, i32 %address)
  %pointer = inttoptr i64 %piece to ptr
  %is_zeros = icmp eq ptr %pointer, null
  %bytes = select i1 %is_zeros, ptr @zeros, ptr %pointer
  %high = lshr i64 %piece, 32
  %found = trunc i64 %high to i32
  %fewer = call i32 @llvm.umin.i32(i32 %found, i32 %left)
  br label %send
send:
  %from = phi ptr [ %place, %flat ], [ %bytes, %paged ]
  %part = phi i32 [ %left, %flat ], [ %fewer, %paged ]
  call void @send(i32 %fd, i32 %part)
  %wide = zext i32 %part to i64
  %size = trunc i64 %wide to WORD
  call void @harness_write(ptr %from, WORD %size)
  %after = add i32 %address, %part
  %rest = sub i32 %left, %part
  %is_done = icmp eq i32 %rest, 0
  br i1 %is_done, label %done, label %next
done:
  ret i32 %length
}

; Gives the module up to `length` of the bytes that it has not yet had.
define internal i32 @hand_out(ptr %bytes, i32 %size, ptr %counter, i32 %address, i32 %length) {
  %used = load i32, ptr %counter
  %left = sub i32 %size, %used
  %part = call i32 @llvm.umin.i32(i32 %left, i32 %length)
  %from = getelementptr i8, ptr %bytes, i32 %used
  call void @copy_in(i32 %address, ptr %from, i32 %part)
  %total = add i32 %used, %part
  store i32 %total, ptr %counter
  ret i32 %part
}

define i32 @guest_import_mcu_wasi_read(ptr %instance, i32 %fd, i32 %address, i32 %length) {
  br i1 HAS_INPUT, label %read, label %ask
ask:
  call void @stop(i32 4, i32 0)
  unreachable
read:
  %part = call i32 @hand_out(ptr @input, i32 INPUT_SIZE, ptr @input_used, i32 %address, i32 %length)
  ret i32 %part
}

define i32 @guest_import_mcu_wasi_random(ptr %instance, i32 %address, i32 %length) {
  %part = call i32 @hand_out(ptr @random, i32 RANDOM_SIZE, ptr @random_used, i32 %address, i32 %length)
  %is_short = icmp ult i32 %part, %length
  br i1 %is_short, label %ask, label %done
ask:
  call void @stop(i32 5, i32 %length)
  unreachable
done:
  ret i32 0
}

define i64 @guest_import_mcu_wasi_clock(ptr %instance, i32 %id) {
  call i32 @guest_import_mcu_wasi_sleep(ptr %instance, i64 1000)
  %elapsed = load i64, ptr @nanoseconds
  %is_real = icmp eq i32 %id, 0
  %start = select i1 %is_real, i64 START_TIME, i64 0
  %now = add i64 %start, %elapsed
  ret i64 %now
}

define i32 @guest_import_mcu_wasi_sleep(ptr %instance, i64 %time) {
  %before = load i64, ptr @nanoseconds
  %after = add i64 %before, %time
  store i64 %after, ptr @nanoseconds
  ret i32 0
}

; One of `count` strings, whose bounds in `text` are in a table.
define internal i32 @string(ptr %text, ptr %bounds, i32 %count, i32 %index, i32 %address, i32 %room) {
  %exists = icmp ult i32 %index, %count
  br i1 %exists, label %found, label %none
none:
  ret i32 -1
found:
  %first = getelementptr i32, ptr %bounds, i32 %index
  %second = getelementptr i32, ptr %first, i32 1
  %start = load i32, ptr %first
  %end = load i32, ptr %second
  %length = sub i32 %end, %start
  %part = call i32 @llvm.umin.i32(i32 %length, i32 %room)
  %from = getelementptr i8, ptr %text, i32 %start
  call void @copy_in(i32 %address, ptr %from, i32 %part)
  ret i32 %length
}

define i32 @guest_import_mcu_wasi_argument(ptr %instance, i32 %index, i32 %address, i32 %room) {
  %length = call i32 @string(ptr @arguments, ptr @arguments_bounds, i32 ARGUMENTS, i32 %index, i32 %address, i32 %room)
  ret i32 %length
}

define i32 @guest_import_mcu_wasi_variable(ptr %instance, i32 %index, i32 %address, i32 %room) {
  %length = call i32 @string(ptr @variables, ptr @variables_bounds, i32 VARIABLES, i32 %index, i32 %address, i32 %room)
  ret i32 %length
}

define i32 @guest_import_mcu_wasi_exit(ptr %instance, i32 %status) {
  call void @send(i32 3, i32 %status)
  ret i32 0
}

; Its status is the trap, if there is one.
define WORD @main() {
entry:
  %first = ptrtoint ptr @__heap_start to WORD
  %past = add WORD %first, 7
  %start = and WORD %past, -8
  %end = ptrtoint ptr @__heap_end to WORD
  %size = sub WORD %end, %start
  %instance = inttoptr WORD %start to ptr
  store ptr %instance, ptr @instance
  ; With no stack this only clears the instance, so that the start function's traps have frames too.
  %cleared = call WORD @guest_init(ptr %instance, WORD %size, WORD 0)
  %is_small = icmp eq WORD %cleared, TOO_SMALL
  br i1 %is_small, label %small, label %make
small:
  ret WORD %cleared
make:
  %capacity = getelementptr i32, ptr @trace, i32 1
  %trace_at = call ptr @context(i32 TRACE_AT)
  store ptr @guest_recorder, ptr @trace
  store i32 TRACE_CAPACITY, ptr %capacity
  store ptr @trace, ptr %trace_at
  %made = call WORD @guest_init_zeroed(ptr %instance, WORD %size, WORD STACK)
  %is_made = icmp eq WORD %made, 0
  br i1 %is_made, label %run, label %done
run:
  %ran = call WORD @run(ptr %instance)
  br label %done
done:
  %status = phi WORD [ %made, %make ], [ %ran, %run ]
  %trapped = icmp ne WORD %status, 0
  br i1 %trapped, label %report, label %measure
report:
  call void @send(i32 8, i32 TRACE_SIZE)
  call void @harness_write(ptr @trace, WORD TRACE_SIZE)
  br label %measure
measure:
  br i1 IS_PAGED, label %count, label %leave
count:
  %state_at = call ptr @context(i32 STATE_SIZE)
  %pages_at = call ptr @context(i32 PAGES)
  %state = load i32, ptr %state_at
  %pages = load i32, ptr %pages_at
  %cost = mul i32 %pages, PAGE_COST
  %used = add i32 %state, %cost
  call void @send(i32 6, i32 %used)
  br label %leave
leave:
  ret WORD %status
}
