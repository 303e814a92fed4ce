description: Replaces the target's rows. The table itself stays, with its views, grants and indexes.
options:
  truncate:
    type: boolean
    default: true
    description: Use TRUNCATE where it is safe. It is much faster than DELETE, but readers wait until the load ends.
tasks:
  - name: evolve table
    when: <?= !ref.getEvolution().isEmpty() ?>
    sql: <?= ref.getEvolution() ?>

  - name: choose method
    script: |
      <?
      String target = ref.getTable("L", "TARG_NAME", "A");
      String work = ref.getTable("L", "INT_NAME", "W");
      boolean exists = !ref.getTarget("IS_FILE") && ref.getTarget("EXISTS");
      // Emptying a table that others refer to would fail, or would empty them too.
      boolean byKey = exists && !ref.getTarget("REFERENCES").isEmpty();
      boolean staged = byKey || exists && ref.getTarget("READ_BY_FLOW");
      String columns = ref.getTargetColList("[COL_NAME]", ", ", "INS");
      boolean joins = ref.getTarget("UPDATE_JOINS");
      String changes = ref.getTargetColList((joins ? "t." : "") + "[COL_NAME] = w.[COL_NAME]", ", ", "INS and not PK");
      String sameKey = ref.getMatch("t", "w", "PK");

      if (!ref.getTarget("EMPTY_FILE").isEmpty() && ref.getTarget("HAS_ROWS")) {
        throw ref.getTarget("EMPTY_FILE") + " has no rows, and would empty " + ref.getTarget("NAME")
          + "\n  set allow_empty if that is meant";
      }
      if (byKey && !ref.getTargetColList("[COL_NAME]", "", "PK and not MAP").isEmpty()) {
        throw "other tables refer to " + ref.getTarget("NAME") + ", so its rows are replaced by key, but the flow lacks "
          + ref.getTargetColList("[COL_NAME]", ", ", "PK and not MAP");
      }
      ?>

  - name: create table
    when: <?= !ref.getTarget("IS_FILE") && !ref.getTarget("EXISTS") ?>
    sql: |
      create table <%= ref.getTable("L", "NEW_NAME", "A") %> (
        <%= ref.getColList("[COL_NAME] [DEST_CRE_DT][NOT_NULL]", ",\n  ") %><% if (!ref.getTarget("KEY_LATER")) {
          out.print(ref.getPKColList(",\n  primary key (", "[COL_NAME]", ", ", ")"));
        } %>
      )

  - name: stage
    when: <?= staged ?>
    load: work

  # No row may come to refer to one that is about to go.
  - name: hold writers
    when: <?= byKey && ref.getInfo("DEST_TECHNO_NAME") == "PostgreSQL" ?>
    sql: lock table <?= target ?> in exclusive mode

  - name: check keys
    when: <?= byKey ?>
    source:
      sql: |
        select concat_ws(', ', <?= ref.getTargetColList("[COL_NAME]", ", ", "PK") ?>) as repeated
        from <?= work ?>
        group by <?= ref.getTargetColList("[COL_NAME]", ", ", "PK") ?>
        having count(*) > 1
        limit 1
    script: |
      throw "the flow has the key (" + ref.getColumn("repeated") + ") more than once";

  - name: check references
    when: <?= byKey ?>
    source:
      sql: |
        <?
        String union = "";
        for (Map reference : ref.getTarget("REFERENCES")) {
          List from = reference.get("COLUMNS");
          List to = reference.get("TARGET_COLUMNS");
          String set = "";
          String found = "";
          for (int i = 0; i < from.size(); i++) {
            set += "c." + from.get(i) + " is not null and ";
            found += (i > 0 ? " and " : "") + "w." + to.get(i) + " = c." + from.get(i);
          }
          out.print(union);
        ?>select '<?= reference.get("TABLE") ?>' as child, concat_ws(', ', c.<?= String.join(", c.", from) ?>) as missing
        from <?= reference.get("TABLE") ?> as c left join <?= work ?> as w on <?= found ?>
        where <?= set ?>w.<?= to.get(0) ?> is null
        <?
          union = "union all\n";
        }
        ?>limit 1
    script: |
      throw ref.getColumn("child") + " refers to the row (" + ref.getColumn("missing") + ") of " + ref.getTarget("NAME")
        + ", which the flow does not have\n  keep that row in the flow, or first remove the rows that refer to it";

  - name: clear
    when: <?= exists && !byKey ?>
    sql: |
      <?= ref.getOption("truncate") == "1" && ref.getTarget("TRUNCATABLE") ? "truncate table" : "delete from" ?> <?= target ?>

  - name: load
    when: <?= !staged ?>
    load: target
    overwrite: true

  # Rows go first, to free their unique values, unless rows that stay may still refer to them.
  - name: remove
    when: <?= byKey && !ref.getTarget("SELF_REFERENCED") ?>
    sql: &remove |
      delete from <?= target ?>
      where not exists (select 1 from <?= work ?> as w where <?= ref.getMatch(target, "w", "PK") ?>)

  - name: update
    when: <?= byKey && !changes.isEmpty() ?>
    sql: |
      update <?= target ?> as t<?= joins ? ", " + work + " as w" : "" ?>
      set <?= changes ?><?= joins ? "" : " from " + work + " as w" ?>
      where <?= sameKey ?>

  - name: apply
    when: <?= staged ?>
    sql: |
      insert into <?= target ?> (<?= columns ?>)<?= ref.getTarget("OVERRIDING") ?>
      select <?= ref.getTargetColList("w.[COL_NAME]", ", ", "INS") ?> from <?= work ?> as w<? if (byKey) { ?>
      where not exists (select 1 from <?= target ?> as t where <?= sameKey ?>)<? } ?>

  - name: remove last
    when: <?= byKey && ref.getTarget("SELF_REFERENCED") ?>
    sql: *remove

  # An index is built faster over rows that are already there.
  - name: add key
    when: <?= ref.getTarget("KEY_LATER") && !ref.getTarget("EXISTS") && !ref.getPKColList("[COL_NAME]", "").isEmpty() ?>
    sql: alter table <%= ref.getTable("L", "NEW_NAME", "A") %> add primary key (<%= ref.getPKColList("[COL_NAME]", ", ") %>)
