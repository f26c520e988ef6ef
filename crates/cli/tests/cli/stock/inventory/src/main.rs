//! Reads orders as JSON from standard input, and sums them up.

use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::io::read_to_string;
use std::process::ExitCode;

#[derive(Debug, Deserialize)]
struct Order {
    item: String,
    count: u32,
    price: f64,
    #[serde(default)]
    tags: Vec<String>,
}

#[derive(Default, Serialize)]
struct Total {
    count: u32,
    cost: f64,
    notes: Vec<String>,
}

fn main() -> ExitCode {
    let text = read_to_string(std::io::stdin()).unwrap();
    let orders: Vec<Order> = serde_json::from_str(&text).unwrap();
    let mut totals = HashMap::<&str, Total>::new();
    for order in &orders {
        let total = totals.entry(&order.item).or_default();
        total.count += order.count;
        total.cost += f64::from(order.count) * order.price;
        total.notes.push(format!("{:>3} at {:.2} {:?}", order.count, order.price, order.tags));
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|total| total.0);
    println!("{}", serde_json::to_string_pretty(&totals).unwrap());
    println!("{:?} {:?}", std::env::args().skip(1).collect::<Vec<_>>(), std::env::var("SHOP"));
    eprintln!("{}", serde_json::from_str::<Order>(r#"{"item": 7}"#).unwrap_err());
    ExitCode::from(3)
}
