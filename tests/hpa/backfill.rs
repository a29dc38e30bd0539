//! Puts old samples into Prometheus through its remote-write API.

use std::sync::Arc;

use anyhow::Result;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Labels as `name=value,...` in order of name, and samples as seconds and a value.
pub type Series = (String, Vec<(u64, f64)>);

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A protobuf field that holds a string or a message.
fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2][..], &varint(bytes.len() as u64), bytes].concat()
}

fn encode((labels, samples): &Series) -> Vec<u8> {
    let label =
        |(name, value): (&str, &str)| field(1, &[field(1, name.as_bytes()), field(2, value.as_bytes())].concat());
    let sample = |(second, value): &(u64, f64)| {
        field(2, &[&[0x09][..], &value.to_le_bytes(), &[0x10], &varint(second * 1000)].concat())
    };
    let labels = labels.split(',').filter_map(|pair| pair.split_once('=')).flat_map(label);
    field(1, &labels.chain(samples.iter().flat_map(sample)).collect::<Vec<_>>())
}

/// All goes in one request to an empty server, which would refuse old samples once it had newer ones.
pub fn backfill(url: &str, certificate: &str, series: &[Series]) -> Result<()> {
    let message: Vec<u8> = series.iter().flat_map(encode).collect();
    // Snappy with nothing compressed: the length, then one literal whose own length takes four bytes.
    let length = u32::try_from(message.len())?;
    let body = [&varint(length.into())[..], &[63 << 2], &(length - 1).to_le_bytes(), &message].concat();
    #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(certificate.as_bytes())?]));
    let config =
        ureq::Agent::config_builder().tls_config(tls.build()).proxy(None).timeout_global(Some(testbed::PATIENCE));
    config.build().new_agent().post(format!("{url}/api/v1/write")).send(&body)?;
    Ok(())
}
