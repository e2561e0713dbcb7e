# The Debian package. The program in the folder above sets the three variables.
name: backtrail
arch: ${ARCH}
version: ${VERSION}
section: devel
maintainer: the backtrail authors <maintainers@users.noreply.backtrail.example>
license: MIT
description: |
  tell how a C, C++ or Rust program got to where it is
  backtrail catches crashes, reads cores and Windows minidumps, decodes pasted
  stack traces and records calls, on x86, x86-64, ARM, AArch64, RISC-V and MIPS.
suggests: [libc6-dbg, gcc]
umask: 0o022
contents:
  - {expand: true, src: "${STAGE}/backtrail", dst: /usr/bin/backtrail}
  - {expand: true, src: "${STAGE}/man/*.1.gz", dst: /usr/share/man/man1/}
  - {expand: true, src: "${STAGE}/completions/backtrail.bash", dst: /usr/share/bash-completion/completions/backtrail}
  - {expand: true, src: "${STAGE}/completions/_backtrail", dst: /usr/share/zsh/vendor-completions/_backtrail}
  - {expand: true, src: "${STAGE}/completions/backtrail.fish", dst: /usr/share/fish/vendor_completions.d/backtrail.fish}
  - {expand: true, src: "${STAGE}/LICENSE", dst: /usr/share/doc/backtrail/copyright}
  - {expand: true, src: "${STAGE}/NOTICES", dst: /usr/share/doc/backtrail/NOTICES}
  - {expand: true, src: "${STAGE}/README.md", dst: /usr/share/doc/backtrail/README.md}
  - {expand: true, src: "${STAGE}/docs", dst: /usr/share/doc/backtrail/docs, type: tree}
  - {expand: true, src: "${STAGE}/examples", dst: /usr/share/doc/backtrail/examples, type: tree}
