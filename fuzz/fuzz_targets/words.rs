//! What is typed on one line: quantities, selectors, counts and scopes.
#![no_main]

use objects::Quantity;
use objects::api::{IntOrPercent, LabelSelector};
use objects::apply::scope::Only;
use objects::config::MinServing;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(quantity) = text.parse::<Quantity>() {
        let _ = (quantity.milli(), quantity.units(), quantity.rounded_to_milli());
        quantity.to_string().parse::<Quantity>().expect("what was printed can be read");
    }
    let _ = (text.parse::<LabelSelector>(), text.parse::<Only>());
    let _ = text.parse::<IntOrPercent>().map(|amount| amount.rounded_up(u32::MAX));
    let _ = text.parse::<MinServing>().map(|least| least.of(u32::MAX));
});
