from: {mapping: loop}
to: dw:t
depends_on: audit
