//! A plug-in that finds the largest prime below each reading, slowly.

wit_bindgen::generate!({ path: "../../plugin.wit" });

use example::plugins::board;

struct Primes;

fn is_prime(number: u32) -> bool {
    (2..number).all(|divisor| !number.is_multiple_of(divisor))
}

impl Guest for Primes {
    fn run(settings: Settings) -> Result<Report, String> {
        let mut values = Vec::new();
        for _ in 0..settings.rounds {
            let reading =
                board::read(&settings.sensor).ok_or(format!("no sensor {:?}", settings.sensor))?;
            board::log(&format!("{} is at {} mV", reading.sensor, reading.millivolts));
            values.extend((2..reading.millivolts).rfind(|&number| is_prime(number)));
            board::sleep(5);
        }
        Ok(Report { summary: format!("{} primes", values.len()), values })
    }
}

export!(Primes);
