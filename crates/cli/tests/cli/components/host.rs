//! The rules of the bindings that Wasmtime has no counterpart to. A failure exits with its line.
#![no_std]
#![deny(warnings)]

use core::pin::pin;
use core::task::{Context, Poll, Waker};

mod rules {
    include!("bindings.rs");
}
use rules::imports::files::{File, Mode};
use rules::{Borrow, Error, Host, Instance, List, Trap};

unsafe extern "C" {
    safe fn harness_exit(status: u32) -> !;
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    harness_exit(info.location().map_or(1, |location| location.line()))
}

#[derive(Default)]
struct Disk {
    names: [u8; 10],
    open: u32,
}

impl Host for Disk {
    async fn files_file_new(&mut self, name: &str) -> Result<File, Trap> {
        assert!(name == "log");
        self.open += 1;
        Ok(File(self.open))
    }

    async fn files_file_new_2(&mut self) -> Result<u8, Trap> {
        Ok(7)
    }

    async fn files_file_size(&mut self, file: Borrow<File>) -> Result<u64, Trap> {
        Ok(u64::from(file.0.0) << 32)
    }

    async fn drop_files_file(&mut self, _: File) -> Result<(), Trap> {
        self.open -= 1;
        Ok(())
    }

    async fn files_names(&mut self) -> Result<List<'_, &str>, Trap> {
        self.names = *b"ab cdefg h";
        Ok(List::from_fn(&self.names, 3, |names, index| {
            str::from_utf8(names).unwrap().split(' ').nth(index).unwrap()
        }))
    }

    async fn files_measure(&mut self, lists: List<'_, &[u8]>) -> Result<u32, Trap> {
        assert!(lists.get(lists.len()).is_none());
        Ok(lists.iter().map(|list| list.len() as u32).sum())
    }

    async fn files_open(&mut self, mode: Mode) -> Result<Mode, Trap> {
        assert!(mode == Mode::READ && !mode.contains(Mode::READ | Mode::TYPE));
        Ok(!mode)
    }

    async fn wait(&mut self) -> Result<(), Trap> {
        core::future::pending().await
    }
}

fn poll<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

struct Room([u64; rules::INSTANCE_SIZE.div_ceil(8)], [u64; 256]);

impl Room {
    async fn instance(&mut self) -> Instance<'_> {
        fn sent<T: Send>(instance: T) -> T {
            instance
        }
        sent(Instance::new(&mut self.0, &mut self.1, &mut Disk::default(), (), 0).await.unwrap())
    }
}

async fn a_result_lives_until_its_post_return(room: &mut Room, disk: &mut Disk) {
    let mut instance = room.instance().await;
    assert!(instance.call_longest_name(disk).await == Ok("cdefg"));
    assert!(instance.call_frees(disk).await == Ok(1));
    assert!(instance.call_longest_name(disk).await == Ok("cdefg"));
    assert!(instance.post_return().await.is_ok() && instance.post_return().await.is_ok());
    assert!(instance.call_frees(disk).await == Ok(2));
    assert!(instance.call_toggle(disk).await == Ok(0b110));
}

async fn a_full_table_is_an_error_and_its_files_are_released(room: &mut Room, disk: &mut Disk) {
    let mut instance = room.instance().await;
    assert!(instance.call_hoard(disk, 3).await == Ok(6 << 32 | 7));
    assert!(instance.call_hoard(disk, 1).await == Err(Error::TooManyHandles));
    assert!(instance.call_frees(disk).await == Err(Error::Poisoned));
    // The fourth never became the guest's.
    assert!(disk.open == 4 && instance.release(disk).await.is_ok() && disk.open == 1);
}

async fn shared_bytes_are_limited(room: &mut Room, disk: &mut Disk) {
    let mut instance = room.instance().await;
    assert!(instance.call_share(disk, 256, 4096).await == Ok(1 << 20));
    assert!(instance.call_share(disk, 512, 4096).await == Err(Error::TooLarge));
    let mut instance = room.instance().await;
    instance.set_value_limit(2 * (8 + 50));
    assert!(instance.call_share(disk, 2, 50).await == Ok(100));
    assert!(instance.call_share(disk, 2, 51).await == Err(Error::TooLarge));
}

async fn a_cancelled_call_poisons(room: &mut Room, disk: &mut Disk) {
    let mut instance = room.instance().await;
    drop(instance.call_block(disk));
    assert!(instance.call_frees(disk).await == Ok(0));
    assert!(poll(instance.call_block(disk)).is_pending());
    assert!(instance.call_frees(disk).await == Err(Error::Poisoned));
}

async fn a_handle_is_for_one_resource_of_one_instance(rooms: &mut [Room; 2], disk: &mut Disk) {
    let [mut one, mut other] = rooms.each_mut().map(|room| match poll(room.instance()) {
        Poll::Ready(instance) => instance,
        Poll::Pending => panic!(),
    });
    let first = one.call_counters_counter_new(disk, 10).await.unwrap();
    let foreign = other.call_counters_counter_new(disk, 20).await.unwrap();
    assert!(one.call_counters_counter_next(disk, Borrow(first)).await == Ok(11));
    assert!(one.drop_counters_counter(disk, foreign).await == Err(Error::InvalidHandle));
    assert!(one.drop_counters_counter(disk, first).await == Ok(()));
    assert!(one.call_frees(disk).await == Ok(100));
    let second = one.call_counters_counter_new(disk, 30).await.unwrap();
    assert!(one.call_counters_counter_next(disk, Borrow(second)).await == Ok(31));
    assert!(one.call_counters_counter_next(disk, Borrow(first)).await == Err(Error::InvalidHandle));
}

static mut ROOMS: [Room; 2] = [const { Room([0; _], [0; _]) }; 2];

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let (rooms, disk) = (unsafe { &mut *&raw mut ROOMS }, &mut Disk::default());
    let all = async {
        a_result_lives_until_its_post_return(&mut rooms[0], disk).await;
        a_full_table_is_an_error_and_its_files_are_released(&mut rooms[0], disk).await;
        shared_bytes_are_limited(&mut rooms[0], disk).await;
        a_cancelled_call_poisons(&mut rooms[0], disk).await;
        a_handle_is_for_one_resource_of_one_instance(rooms, disk).await;
    };
    i32::from(poll(all).is_pending())
}
