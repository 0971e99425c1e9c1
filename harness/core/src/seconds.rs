//! Times that users give in seconds.

use std::time::Duration;

use crate::error::Error;

/// The upper limit keeps deadlines from overflowing.
pub const LONGEST_TIME: Duration = Duration::from_secs(10_000_000);

pub fn duration(seconds: f64) -> Result<Duration, Error> {
    if seconds > 0.0 && seconds <= LONGEST_TIME.as_secs_f64() {
        Ok(Duration::from_secs_f64(seconds))
    } else {
        Err(Error::Usage("a time must be above 0 and at most 10,000,000 seconds".into()))
    }
}
