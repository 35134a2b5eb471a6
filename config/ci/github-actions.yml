# Copy to .github/workflows/, and set the repository variable CONDO_GIT to your clone of Condo.
name: Condo policy
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    container: rust:1.95
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked --git "$CONDO_GIT" --no-default-features --bin kubectl-condo kube-condo
        env:
          CONDO_GIT: ${{ vars.CONDO_GIT }}
      - run: kubectl-condo test policy/ --junit condo.xml
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: condo-report
          path: condo.xml
