//! Ports for other programs to listen on.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use mcprove_core::shard::new_seed;

/// Below those that a system hands out by itself.
const PORTS: Range<u64> = 20_000..32_000;

/// A loopback port that is free now. One that the system had chosen could go to one of our own servers while the
/// program is still starting, and we would then judge the wrong server.
pub fn port_for_a_program() -> io::Result<u16> {
    // Each process starts somewhere else, so that two runs at once do not try the same ports.
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(new_seed() % PORTS.end));
    let mut refusal = io::ErrorKind::AddrInUse.into();
    for _ in PORTS {
        let port = (PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % (PORTS.end - PORTS.start)) as u16;
        match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Ok(_) => return Ok(port),
            Err(cause) => refusal = cause,
        }
    }
    Err(refusal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_given_once_and_not_while_it_is_taken() {
        let first = port_for_a_program().unwrap();
        let _next_is_taken = TcpListener::bind((Ipv4Addr::LOCALHOST, first + 1));
        let second = port_for_a_program().unwrap();
        assert!(second != first && second != first + 1 && PORTS.contains(&second.into()));
    }
}
