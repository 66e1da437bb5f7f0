//! Names and tokens that nobody can guess.

use std::io;

use ring::rand::{SecureRandom, SystemRandom};

pub fn random_hex<const BYTES: usize>() -> io::Result<String> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(hex::encode(bytes))
}
