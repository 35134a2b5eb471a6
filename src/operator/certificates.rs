//! The contents of the Secret: a CA and a serving certificate, each renewed with a third of its
//! life left.

use std::sync::Arc;

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore, ServerConfig,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};
use serde_json::{Value, json};
use time::OffsetDateTime;

const CA_LIFE: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
const SERVING_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// The API server's clock may be behind ours.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

/// PEM texts, empty where the Secret has none.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Certificates {
    pub ca: String,
    pub ca_key: String,
    pub certificate: String,
    pub key: String,
}

pub fn decode(base64: &Value) -> String {
    let bytes = base64.as_str().and_then(|text| STANDARD.decode(text).ok());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

impl Certificates {
    pub fn from_secret(secret: &Value) -> Self {
        let field = |key| decode(&secret["data"][key]);
        Self {
            ca: field("ca.crt"),
            ca_key: field("ca.key"),
            certificate: field("tls.crt"),
            key: field("tls.key"),
        }
    }

    pub fn secret_data(&self) -> Value {
        json!({
            "ca.crt": STANDARD.encode(&self.ca),
            "ca.key": STANDARD.encode(&self.ca_key),
            "tls.crt": STANDARD.encode(&self.certificate),
            "tls.key": STANDARD.encode(&self.key),
        })
    }

    /// A replacement, if anything is missing, wrong or old. A sound CA is kept.
    pub fn renewed(&self, name: &str, now: Timestamp) -> anyhow::Result<Option<Self>> {
        let is_young = |pem: &str, life| expiry(pem).is_some_and(|end| end > now + life / 3);
        let mut next = self.clone();
        if !is_young(&self.ca, CA_LIFE) || !self.ca_key_matches() {
            let key = KeyPair::generate()?;
            let mut params = params(&format!("condo-ca-{}", now.as_millisecond()), CA_LIFE, now)?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            (next.ca, next.ca_key) = (params.self_signed(&key)?.pem(), key.serialize_pem());
        } else if is_young(&self.certificate, SERVING_LIFE)
            && self.is_trusted_by(&self.ca, name, now)
            && self.server_config().is_ok()
        {
            return Ok(None);
        }
        let key = KeyPair::generate()?;
        let mut params = params("condo", SERVING_LIFE, now)?;
        params.subject_alt_names = CertificateParams::new([name.to_owned()])?.subject_alt_names;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::from_ca_cert_pem(&next.ca, KeyPair::from_pem(&next.ca_key)?)?;
        (next.certificate, next.key) =
            (params.signed_by(&key, &issuer)?.pem(), key.serialize_pem());
        Ok(Some(next))
    }

    /// Fails if the key is not the certificate's.
    pub fn server_config(&self) -> anyhow::Result<ServerConfig> {
        let key =
            PrivateKeyDer::from_pem_slice(self.key.as_bytes()).context("tls.key holds no key")?;
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        let mut config = builder
            .with_single_cert(parse(&self.certificate), key)
            .context("tls.crt and tls.key are no pair")?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(config)
    }

    /// Whether a client that trusts `bundle` would accept the serving certificate for `name`.
    pub fn is_trusted_by(&self, bundle: &str, name: &str, now: Timestamp) -> bool {
        let verify = || {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(parse(bundle));
            let chain = parse(&self.certificate);
            let (leaf, intermediates) = chain.split_first()?;
            let now = UnixTime::since_unix_epoch(now.as_duration().unsigned_abs());
            let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider());
            let (verifier, name) = (verifier.build().ok()?, ServerName::try_from(name).ok()?);
            (verifier.verify_server_cert(leaf, intermediates, &name, &[], now)).ok()
        };
        verify().is_some()
    }

    fn ca_key_matches(&self) -> bool {
        let matches = || {
            let (key, chain) = (KeyPair::from_pem(&self.ca_key).ok()?, parse(&self.ca));
            let (_, ca) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
            Some(*ca.public_key().subject_public_key.data == *key.public_key_raw())
        };
        matches() == Some(true)
    }
}

#[allow(
    deprecated,
    reason = "kube links ring already, and a second library would need CMake"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn params(name: &str, life: SignedDuration, now: Timestamp) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::from_unix_timestamp((now - BACKDATING).as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp((now + life).as_second())?;
    Ok(params)
}

fn parse(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .map_while(Result::ok)
        .collect()
}

/// When the first certificate in `pem` expires.
pub fn expiry(pem: &str) -> Option<Timestamp> {
    let chain = parse(pem);
    let (_, certificate) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
    Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()
}

/// The valid certificates in all of `bundles`, each once and in order.
pub fn merge(bundles: &[&str], now: Timestamp) -> String {
    const END: &str = "-----END CERTIFICATE-----";
    let blocks = bundles.iter().flat_map(|all| all.split_inclusive(END));
    let is_valid = |block: &&str| expiry(block).is_some_and(|end| end > now);
    blocks.map(str::trim).unique().filter(is_valid).join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "condo.condo-system.svc";

    fn day(number: i64) -> Timestamp {
        "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap()
            + SignedDuration::from_hours(24 * number)
    }

    fn issued() -> Certificates {
        Certificates::default()
            .renewed(NAME, day(0))
            .unwrap()
            .unwrap()
    }

    #[test]
    fn the_serving_certificate_is_renewed_after_60_days_under_the_same_ca() {
        let first = issued();
        assert!(first.renewed(NAME, day(59)).unwrap().is_none());
        let second = first.renewed(NAME, day(61)).unwrap().unwrap();
        assert_eq!(second.ca, first.ca);
        assert!(second.is_trusted_by(&first.ca, NAME, day(140)));
        assert!(!first.is_trusted_by(&first.ca, NAME, day(140)));
    }

    #[test]
    fn an_old_ca_is_replaced_and_the_merged_bundle_trusts_both() {
        let first = issued().renewed(NAME, day(2400)).unwrap().unwrap();
        let second = first.renewed(NAME, day(2440)).unwrap().unwrap();
        assert_ne!(second.ca, first.ca);
        let bundle = merge(&[&second.ca, &first.ca, &second.ca, "rubbish"], day(2440));
        assert_eq!(parse(&bundle).len(), 2);
        assert!(
            [first, second]
                .iter()
                .all(|certificates| certificates.is_trusted_by(&bundle, NAME, day(2440)))
        );
    }

    #[test]
    fn a_mismatched_key_is_never_served_and_is_replaced() {
        let broken = Certificates {
            key: issued().key,
            ..issued()
        };
        assert!(broken.server_config().is_err());
        let mended = broken.renewed(NAME, day(1)).unwrap().unwrap();
        assert!(mended.ca == broken.ca && mended.server_config().is_ok());
    }
}
