//! A plug-in that takes the median of a burst of readings. It has a bug: a burst may be empty.

wit_bindgen::generate!({ path: "../../plugin.wit" });

use example::plugins::board;

struct Median;

fn median(mut burst: Vec<u32>) -> u32 {
    burst.sort_unstable();
    burst[burst.len() / 2]
}

impl Guest for Median {
    fn run(settings: Settings) -> Result<Report, String> {
        let mut values = Vec::new();
        for round in 0..settings.rounds {
            let readings = (0..101).filter_map(|_| board::read(&settings.sensor));
            values.push(median(readings.map(|reading| reading.millivolts).collect()));
            board::log(&format!("burst {round} is over"));
            board::sleep(3);
        }
        Ok(Report { summary: format!("medians of {}", settings.sensor), values })
    }
}

export!(Median);
