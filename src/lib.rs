//! Makes the deletion of an EKS stack succeed the first time, and deletes nothing that is not the cluster's.
//!
//! Imports run one way: [`cli`] and [`cloudformation`] drive [`engine`], which observes and acts through [`aws`] and
//! [`kubernetes`], and takes every decision from [`plan`]. `plan` and [`template`] do no I/O, and import no other
//! module of this crate.

pub mod aws;
pub mod cli;
pub mod clock;
pub mod cloudformation;
pub mod engine;
pub mod failure;
pub mod kubernetes;
pub mod names;
pub mod plan;
pub mod template;
