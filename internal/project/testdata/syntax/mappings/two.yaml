to: dw:t
mode: replace
---
to: dw:t
mode: replace
