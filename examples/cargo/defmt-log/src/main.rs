//! Usage: defmt-log IMAGE < STREAM
//!
//! Prints each message of a defmt stream after the place in the source that logged it.

use std::error::Error;
use std::io::{self, Read};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let image = fs::read(env::args_os().nth(1).ok_or("name the image")?)?;
    let table = defmt_decoder::Table::parse(&image)?.ok_or("the image does not use defmt")?;
    let locations = table.get_locations(&image)?;
    let (mut stream, mut decoder) = (Vec::new(), table.new_stream_decoder());
    io::stdin().read_to_end(&mut stream)?;
    decoder.received(&stream);
    while let Ok(frame) = decoder.decode() {
        let place = locations.get(&frame.index()).ok_or("a message has no location")?;
        let file = place.file.file_name().unwrap_or_default().display();
        println!("{file}:{} {} {}", place.line, place.module, frame.display(false));
    }
    Ok(())
}
