;; WASI preview 1, on a few hooks. Its functions become the module's own, so that their accesses are
;; checked as any others are, and a bad pointer traps. A hook sees only ranges that are in bounds.
;;
;; Errors: 8 EBADF, 28 EINVAL, 52 ENOSYS, 54 ENOTDIR, 57 ENOTSOCK, 58 ENOTSUP, 70 ESPIPE.
(module
  (import "mcu_wasi" "write" (func $write (param i32 i32 i32) (result i32)))
  (import "mcu_wasi" "read" (func $read (param i32 i32 i32) (result i32)))
  (import "mcu_wasi" "clock" (func $clock (param i32) (result i64)))
  (import "mcu_wasi" "sleep" (func $sleep (param i64) (result i32)))
  (import "mcu_wasi" "random" (func $random (param i32 i32) (result i32)))
  (import "mcu_wasi" "argument" (func $argument (param i32 i32 i32) (result i32)))
  (import "mcu_wasi" "variable" (func $variable (param i32 i32 i32) (result i32)))
  (import "mcu_wasi" "exit" (func $exit (param i32) (result i32)))
  (memory 0)

  ;; A bit for each standard stream that has not been closed.
  (global $open (mut i32) (i32.const 7))

  ;; Traps unless the bytes are in bounds. No memory has the address -1.
  (func $check (param $address i32) (param $length i32) (local $end i32)
    (local.set $end (i32.add (local.get $address) (local.get $length)))
    (if (i32.or (local.get $end) (local.get $length))
      (then (drop (i32.load8_u (select (i32.const -1) (i32.sub (local.get $end) (i32.const 1))
                                       (i32.lt_u (local.get $end) (local.get $address))))))))

  (func $least (param $a i32) (param $b i32) (result i32)
    (select (local.get $a) (local.get $b) (i32.lt_u (local.get $a) (local.get $b))))

  ;; The error that a hook's negative result stands for.
  (func $error (param $result i32) (param $if_absent i32) (result i32)
    (select (local.get $if_absent) (i32.sub (i32.const 0) (local.get $result))
            (i32.eq (local.get $result) (i32.const -1))))

  ;; Streams

  (func $is_open (param $fd i32) (result i32)
    (i32.and (i32.shr_u (global.get $open) (call $least (local.get $fd) (i32.const 3))) (i32.const 1)))

  ;; Checks the buffer that an `iovec` names, and gives its length.
  (func $buffer_length (param $iovec i32) (result i32)
    (call $check (i32.load (local.get $iovec)) (i32.load offset=4 (local.get $iovec)))
    (i32.load offset=4 (local.get $iovec)))

  (func (export "fd_write") (param $fd i32) (param $next i32) (param $count i32) (param $result i32) (result i32)
    (local $length i32) (local $written i32) (local $total i32)
    (if (i32.or (i32.eqz (local.get $fd)) (i32.eqz (call $is_open (local.get $fd))))
      (then (return (i32.const 8))))
    (call $check (local.get $result) (i32.const 4))
    (block $done
      (loop $more
        ;; Stopping early keeps the total from wrapping.
        (br_if $done (i32.or (i32.eqz (local.get $count)) (i32.shr_u (local.get $total) (i32.const 30))))
        (if (local.tee $length (call $buffer_length (local.get $next)))
          (then
            (local.set $written (call $write (local.get $fd) (i32.load (local.get $next)) (local.get $length)))
            (if (i32.lt_s (local.get $written) (i32.const 0))
              (then
                (br_if $done (local.get $total))
                (return (call $error (local.get $written) (i32.const 8)))))
            (local.set $total (i32.add (local.get $total) (call $least (local.get $written) (local.get $length))))
            (br_if $done (i32.lt_u (local.get $written) (local.get $length)))))
        (local.set $next (i32.add (local.get $next) (i32.const 8)))
        (local.set $count (i32.sub (local.get $count) (i32.const 1)))
        (br $more)))
    (i32.store (local.get $result) (local.get $total))
    (i32.const 0))

  ;; It fills only the first buffer that is not empty, as a second read could block.
  (func (export "fd_read") (param $fd i32) (param $next i32) (param $count i32) (param $result i32) (result i32)
    (local $length i32) (local $got i32)
    (if (i32.or (local.get $fd) (i32.eqz (call $is_open (local.get $fd))))
      (then (return (i32.const 8))))
    (call $check (local.get $result) (i32.const 4))
    (block $done
      (loop $more
        (br_if $done (i32.eqz (local.get $count)))
        (if (i32.eqz (local.tee $length (call $buffer_length (local.get $next))))
          (then
            (local.set $next (i32.add (local.get $next) (i32.const 8)))
            (local.set $count (i32.sub (local.get $count) (i32.const 1)))
            (br $more))))
      (local.set $got (call $read (local.get $fd) (i32.load (local.get $next)) (local.get $length)))
      (if (i32.lt_s (local.get $got) (i32.const 0))
        (then (return (call $error (local.get $got) (i32.const 8))))))
    (i32.store (local.get $result) (call $least (local.get $got) (local.get $length)))
    (i32.const 0))

  (func (export "fd_close") (param $fd i32) (result i32)
    (if (i32.eqz (call $is_open (local.get $fd))) (then (return (i32.const 8))))
    (global.set $open (i32.xor (global.get $open) (i32.shl (i32.const 1) (local.get $fd))))
    (i32.const 0))

  ;; A character device, with the rights to poll it, to ask for its status, and to read or write it.
  (func (export "fd_fdstat_get") (param $fd i32) (param $result i32) (result i32)
    (if (i32.eqz (call $is_open (local.get $fd))) (then (return (i32.const 8))))
    (memory.fill (local.get $result) (i32.const 0) (i32.const 24))
    (i32.store8 (local.get $result) (i32.const 2))
    (i32.store offset=8 (local.get $result) (select (i32.const 0x820_0040) (i32.const 0x820_0002) (local.get $fd)))
    (i32.const 0))

  (func (export "fd_filestat_get") (param $fd i32) (param $result i32) (result i32)
    (if (i32.eqz (call $is_open (local.get $fd))) (then (return (i32.const 8))))
    (memory.fill (local.get $result) (i32.const 0) (i32.const 64))
    (i32.store8 offset=16 (local.get $result) (i32.const 2))
    (i32.const 0))

  ;; Clocks

  (func $now (param $id i32) (result i64)
    (if (i32.gt_u (local.get $id) (i32.const 3)) (then (return (i64.const -1))))
    (call $clock (local.get $id)))

  (func (export "clock_time_get") (param $id i32) (param i64) (param $result i32) (result i32)
    (local $time i64)
    (if (i64.lt_s (local.tee $time (call $now (local.get $id))) (i64.const 0))
      (then (return (call $error (i32.wrap_i64 (local.get $time)) (i32.const 28)))))
    (i64.store (local.get $result) (local.get $time))
    (i32.const 0))

  (func (export "clock_res_get") (param $id i32) (param $result i32) (result i32)
    (local $time i64)
    (if (i64.lt_s (local.tee $time (call $now (local.get $id))) (i64.const 0))
      (then (return (call $error (i32.wrap_i64 (local.get $time)) (i32.const 28)))))
    (i64.store (local.get $result) (i64.const 1))
    (i32.const 0))

  (func $report (param $event i32) (param $subscription i32) (param $error i32)
    (local $user i64) (local $kind i32)
    (local.set $user (i64.load (local.get $subscription)))
    (local.set $kind (i32.load8_u offset=8 (local.get $subscription)))
    (memory.fill (local.get $event) (i32.const 0) (i32.const 32))
    (i64.store (local.get $event) (local.get $user))
    (i32.store16 offset=8 (local.get $event) (local.get $error))
    (i32.store8 offset=10 (local.get $event) (local.get $kind)))

  ;; A stream is always ready. If nothing is, it sleeps until the first clock is due.
  (func (export "poll_oneoff") (param $next i32) (param $events i32) (param $count i32) (param $result i32) (result i32)
    (local $ready i32) (local $error i32) (local $first i32) (local $shortest i64) (local $wait i64) (local $time i64)
    (if (i32.eqz (local.get $count)) (then (return (i32.const 28))))
    (call $check (local.get $result) (i32.const 4))
    (local.set $shortest (i64.const -1))
    (loop $more
      (block $pending
        (block $due
          (block $stream
            (block $clock
              (block $unknown
                (br_table $clock $stream $stream $unknown (i32.load8_u offset=8 (local.get $next))))
              (return (i32.const 28)))
            (local.set $error (i32.const 0))
            (local.set $wait (i64.load offset=24 (local.get $next)))
            (if (i32.and (i32.load8_u offset=40 (local.get $next)) (i32.const 1))
              (then
                (if (i64.lt_s (local.tee $time (call $now (i32.load offset=16 (local.get $next)))) (i64.const 0))
                  (then (local.set $error (i32.const 28)) (br $due)))
                (br_if $due (i64.le_u (local.get $wait) (local.get $time)))
                (local.set $wait (i64.sub (local.get $wait) (local.get $time)))))
            (br_if $due (i64.eqz (local.get $wait)))
            (br_if $pending (i64.gt_u (local.get $wait) (local.get $shortest)))
            (local.set $shortest (local.get $wait))
            (local.set $first (local.get $next))
            (br $pending))
          (local.set $error (call $refuse (i32.load offset=16 (local.get $next)) (i32.const 0))))
        (call $report (i32.add (local.get $events) (i32.shl (local.get $ready) (i32.const 5)))
                      (local.get $next) (local.get $error))
        (local.set $ready (i32.add (local.get $ready) (i32.const 1))))
      (local.set $next (i32.add (local.get $next) (i32.const 48)))
      (br_if $more (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (if (i32.eqz (local.get $ready))
      (then
        (call $check (local.get $events) (i32.const 32))
        (local.set $error (call $sleep (select (i64.const 0x7fff_ffff_ffff_ffff) (local.get $shortest)
                                               (i64.lt_s (local.get $shortest) (i64.const 0)))))
        (if (i32.lt_s (local.get $error) (i32.const 0))
          (then (return (call $error (local.get $error) (i32.const 58)))))
        (call $report (local.get $events) (local.get $first) (i32.const 0))
        (local.set $ready (i32.const 1))))
    (i32.store (local.get $result) (local.get $ready))
    (i32.const 0))

  ;; Arguments and environment. A hook gives a string's length, and writes it if it has room.

  (func (export "args_sizes_get") (param $count_at i32) (param $size_at i32) (result i32)
    (local $count i32) (local $size i32) (local $length i32)
    (loop $more
      (local.set $length (call $argument (local.get $count) (i32.const 0) (i32.const 0)))
      (if (i32.ge_s (local.get $length) (i32.const 0))
        (then
          (local.set $size (i32.add (local.get $size) (i32.add (local.get $length) (i32.const 1))))
          (local.set $count (i32.add (local.get $count) (i32.const 1)))
          (br $more))))
    (i32.store (local.get $count_at) (local.get $count))
    (i32.store (local.get $size_at) (local.get $size))
    (i32.const 0))

  (func (export "args_get") (param $list i32) (param $text i32) (result i32)
    (local $index i32) (local $length i32)
    (loop $more
      (local.set $length (call $argument (local.get $index) (i32.const 0) (i32.const 0)))
      (if (i32.ge_s (local.get $length) (i32.const 0))
        (then
          (call $add_string (local.get $list) (local.get $index) (local.get $text) (local.get $length))
          (drop (call $argument (local.get $index) (local.get $text) (local.get $length)))
          (local.set $text (i32.add (local.get $text) (i32.add (local.get $length) (i32.const 1))))
          (local.set $index (i32.add (local.get $index) (i32.const 1)))
          (br $more))))
    (i32.const 0))

  (func (export "environ_sizes_get") (param $count_at i32) (param $size_at i32) (result i32)
    (local $count i32) (local $size i32) (local $length i32)
    (loop $more
      (local.set $length (call $variable (local.get $count) (i32.const 0) (i32.const 0)))
      (if (i32.ge_s (local.get $length) (i32.const 0))
        (then
          (local.set $size (i32.add (local.get $size) (i32.add (local.get $length) (i32.const 1))))
          (local.set $count (i32.add (local.get $count) (i32.const 1)))
          (br $more))))
    (i32.store (local.get $count_at) (local.get $count))
    (i32.store (local.get $size_at) (local.get $size))
    (i32.const 0))

  (func (export "environ_get") (param $list i32) (param $text i32) (result i32)
    (local $index i32) (local $length i32)
    (loop $more
      (local.set $length (call $variable (local.get $index) (i32.const 0) (i32.const 0)))
      (if (i32.ge_s (local.get $length) (i32.const 0))
        (then
          (call $add_string (local.get $list) (local.get $index) (local.get $text) (local.get $length))
          (drop (call $variable (local.get $index) (local.get $text) (local.get $length)))
          (local.set $text (i32.add (local.get $text) (i32.add (local.get $length) (i32.const 1))))
          (local.set $index (i32.add (local.get $index) (i32.const 1)))
          (br $more))))
    (i32.const 0))

  ;; Lists a string, and fills it and its terminator with zeros, so that the hook's write finds RAM.
  (func $add_string (param $list i32) (param $index i32) (param $text i32) (param $length i32)
    (memory.fill (local.get $text) (i32.const 0) (i32.add (local.get $length) (i32.const 1)))
    (i32.store (i32.add (local.get $list) (i32.shl (local.get $index) (i32.const 2))) (local.get $text)))

  ;; The process

  (func (export "random_get") (param $address i32) (param $length i32) (result i32)
    (local $result i32)
    (call $check (local.get $address) (local.get $length))
    (local.set $result (call $random (local.get $address) (local.get $length)))
    (select (call $error (local.get $result) (i32.const 52)) (i32.const 0)
            (i32.lt_s (local.get $result) (i32.const 0))))

  ;; Here, `unreachable` is the trap that tells of an exit.
  (func (export "proc_exit") (param $status i32)
    (drop (call $exit (local.get $status)))
    unreachable)

  (func (export "proc_raise") (param i32) (result i32) (i32.const 52))
  (func (export "sched_yield") (result i32) (i32.const 0))

  ;; There is nothing but the three streams, and no folder is open.

  (func $refuse (param $fd i32) (param $error i32) (result i32)
    (select (local.get $error) (i32.const 8) (call $is_open (local.get $fd))))
  (func $not_a_file (param i32) (result i32) (call $refuse (local.get 0) (i32.const 28)))
  (func $not_a_folder (param i32) (result i32) (call $refuse (local.get 0) (i32.const 54)))
  (func $not_a_socket (param i32) (result i32) (call $refuse (local.get 0) (i32.const 57)))
  (func $not_supported (param i32) (result i32) (call $refuse (local.get 0) (i32.const 58)))
  (func $not_seekable (param i32) (result i32) (call $refuse (local.get 0) (i32.const 70)))

  (func (export "fd_prestat_get") (param i32 i32) (result i32) (i32.const 8))
  (func (export "fd_prestat_dir_name") (param i32 i32 i32) (result i32) (i32.const 8))
  (func (export "fd_advise") (param i32 i64 i64 i32) (result i32)
    (call $not_seekable (local.get 0)))
  (func (export "fd_allocate") (param i32 i64 i64) (result i32)
    (call $not_seekable (local.get 0)))
  (func (export "fd_pread") (param i32 i32 i32 i64 i32) (result i32)
    (call $not_seekable (local.get 0)))
  (func (export "fd_pwrite") (param i32 i32 i32 i64 i32) (result i32)
    (call $not_seekable (local.get 0)))
  (func (export "fd_seek") (param i32 i64 i32 i32) (result i32)
    (call $not_seekable (local.get 0)))
  (func (export "fd_tell") (param i32 i32) (result i32)
    (call $not_seekable (local.get 0)))
  (func (export "fd_datasync") (param i32) (result i32)
    (call $not_a_file (local.get 0)))
  (func (export "fd_sync") (param i32) (result i32)
    (call $not_a_file (local.get 0)))
  (func (export "fd_filestat_set_size") (param i32 i64) (result i32)
    (call $not_a_file (local.get 0)))
  (func (export "fd_fdstat_set_flags") (param i32 i32) (result i32)
    (call $not_supported (local.get 0)))
  (func (export "fd_fdstat_set_rights") (param i32 i64 i64) (result i32)
    (call $not_supported (local.get 0)))
  (func (export "fd_filestat_set_times") (param i32 i64 i64 i32) (result i32)
    (call $not_supported (local.get 0)))
  (func (export "fd_renumber") (param i32 i32) (result i32)
    (call $not_supported (local.get 0)))
  (func (export "fd_readdir") (param i32 i32 i32 i64 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_create_directory") (param i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_filestat_get") (param i32 i32 i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_filestat_set_times") (param i32 i32 i32 i32 i64 i64 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_link") (param i32 i32 i32 i32 i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_open") (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_readlink") (param i32 i32 i32 i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_remove_directory") (param i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_rename") (param i32 i32 i32 i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "path_symlink") (param i32 i32 i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 2)))
  (func (export "path_unlink_file") (param i32 i32 i32) (result i32)
    (call $not_a_folder (local.get 0)))
  (func (export "sock_accept") (param i32 i32 i32) (result i32)
    (call $not_a_socket (local.get 0)))
  (func (export "sock_recv") (param i32 i32 i32 i32 i32 i32) (result i32)
    (call $not_a_socket (local.get 0)))
  (func (export "sock_send") (param i32 i32 i32 i32 i32) (result i32)
    (call $not_a_socket (local.get 0)))
  (func (export "sock_shutdown") (param i32 i32) (result i32)
    (call $not_a_socket (local.get 0))))
