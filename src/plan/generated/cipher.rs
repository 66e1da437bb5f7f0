//! What a chart's `encryptAES` writes: base64 of a random IV and of AES-256 in CBC mode, with the password as its key.

use aes::Aes256;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};

pub struct Ciphertext {
    iv: [u8; 16],
    blocks: Vec<u8>,
}

impl Ciphertext {
    pub fn read(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let (iv, blocks) = bytes.split_first_chunk()?;
        (!blocks.is_empty() && blocks.len() % 16 == 0).then(|| Self { iv: *iv, blocks: blocks.into() })
    }

    /// None unless this gives a text, which another key all but never does.
    pub fn decrypt(&self, password: &str) -> Option<String> {
        let cipher = cbc::Decryptor::<Aes256>::new(&key(password).into(), &self.iv.into());
        let text = String::from_utf8(cipher.decrypt_padded_vec::<Pkcs7>(&self.blocks).ok()?).ok()?;
        (!text.contains(|mark: char| mark.is_control() && !mark.is_whitespace())).then_some(text)
    }

    /// Another text with the same IV.
    pub fn replaced(&self, password: &str, text: &str) -> String {
        let cipher = cbc::Encryptor::<Aes256>::new(&key(password).into(), &self.iv.into());
        BASE64_STANDARD.encode([&self.iv[..], &cipher.encrypt_padded_vec::<Pkcs7>(text.as_bytes())].concat())
    }
}

fn key(password: &str) -> [u8; 32] {
    std::array::from_fn(|position| password.as_bytes().get(position).copied().unwrap_or(0))
}
