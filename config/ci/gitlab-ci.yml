# Add to .gitlab-ci.yml, and set the CI/CD variable CONDO_GIT to your clone of Condo.
condo-policy:
  image: rust:1.95
  cache:
    key: kubectl-condo
    paths: [.condo]
  script:
    - cargo install --locked --git "$CONDO_GIT" --no-default-features --bin kubectl-condo --root .condo kube-condo
    - .condo/bin/kubectl-condo test policy/ --junit condo.xml
  artifacts:
    when: always
    reports:
      junit: condo.xml
