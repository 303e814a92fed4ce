description: Adds the rows to the target, which is made if it does not exist.
tasks:
  - name: evolve table
    when: <?= !ref.getEvolution().isEmpty() ?>
    sql: <?= ref.getEvolution() ?>

  - name: create table
    when: <?= !ref.getTarget("IS_FILE") && !ref.getTarget("EXISTS") ?>
    sql: |
      create table <%= ref.getTable("L", "NEW_NAME", "A") %> (
        <%= ref.getColList("[COL_NAME] [DEST_CRE_DT][NOT_NULL]", ",\n  ") %><% if (!ref.getTarget("KEY_LATER")) {
          out.print(ref.getPKColList(",\n  primary key (", "[COL_NAME]", ", ", ")"));
        } %>
      )

  - name: load
    load: target

  # An index is built faster over rows that are already there.
  - name: add key
    when: <?= ref.getTarget("KEY_LATER") && !ref.getTarget("EXISTS") && !ref.getPKColList("[COL_NAME]", "").isEmpty() ?>
    sql: alter table <%= ref.getTable("L", "NEW_NAME", "A") %> add primary key (<%= ref.getPKColList("[COL_NAME]", ", ") %>)
