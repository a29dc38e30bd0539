use super::{Findings, Needs};
use crate::world::World;

rule! {
    /// The API server or helm would refuse an object, for a misspelt field, an invalid value or a removed API version.
    ///
    /// **Harm.** The apply fails, or with validation turned off, the field is dropped without a word. The other rules
    /// cannot see a misspelt field either, so their findings on this object may be wrong until it is mended.
    ///
    /// **Fix.** Correct the field that the finding names.
    "object-refused", Error, Needs::All(&[])
}

fn check(world: &World<'_>, findings: &mut Findings) {
    for rejection in &world.options.change.rejections {
        match rejection.object {
            // An object with only a `generateName` is for `kubectl create`.
            Some(key) if key.name.is_empty() => {}
            Some(key) if world.reports_on(&key) => {
                findings.add(key, rejection.message.clone()).about(&rejection.message).location = rejection.location.clone();
            }
            _ => findings.skip(format!("the change would be refused: {}", rejection.message)),
        }
    }
}
