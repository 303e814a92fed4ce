depends_on: [loop]
tasks:
  - {name: a, sql: select 1}
  - {name: a, load: target, always: yes}
  - {name: b, script: x, overwrite: true}
  - name: c
