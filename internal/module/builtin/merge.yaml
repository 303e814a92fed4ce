description: Inserts and updates rows by key, and leaves unchanged rows unwritten.
tasks:
  - name: evolve table
    when: <?= !ref.getEvolution().isEmpty() ?>
    sql: <?= ref.getEvolution() ?>

  - name: prepare
    script: |
      <?
      boolean exists = ref.getTarget("EXISTS");
      String target = ref.getTable("L", exists ? "TARG_NAME" : "NEW_NAME", "A");
      String work = ref.getTable("L", "INT_NAME", "W");
      String key = ref.getTargetColList("[COL_NAME]", ", ", "UK");
      String deletes = exists ? ref.getMode("DELETES") : "keep";
      // A plain equality can use the target's index, and is enough unless the flow turns out to have a NULL in its key.
      String nulls = "NOT_NULL";

      // Databases differ in where an UPDATE names its second table, and in whether SET may name the first.
      boolean joins = ref.getTarget("UPDATE_JOINS");
      String t = joins ? "t." : "";
      String update(String changes) {
        return "update " + target + " as t" + (joins ? ", " + work + " as w" : "") + "\nset " + changes + (joins ? "" : "\nfrom " + work + " as w");
      }

      // A rejected row is not gone. If its key cannot be read, then no row is.
      String gone() {
        String test = "not exists (select 1 from " + work + " as w where " + ref.getMatch(target, "w", "UK", nulls) + ")";
        if (ref.getMode("REJECTED") == "kept") {
          test += "\n  and not exists (select 1 from " + ref.getTable("L", "KEPT_NAME", "W") + " as k where " + ref.getMatch(target, "k", "UK", "NOT_NULL") + ")";
        }
        return test;
      }

      if (deletes != "keep" && !ref.getTarget("EMPTY_FILE").isEmpty() && ref.getTarget("HAS_ROWS")) {
        throw ref.getTarget("EMPTY_FILE") + " has no rows, so every row of " + ref.getTarget("NAME") + " would be gone"
          + "\n  set allow_empty if that is meant";
      }
      ?>

  - name: create table
    when: <?= !exists ?>
    sql: |
      create table <%= ref.getTable("L", "NEW_NAME", "A") %> (
        <%= ref.getColList("[COL_NAME] [DEST_CRE_DT][NOT_NULL]", ",\n  ") %><% if (!ref.getTarget("KEY_LATER")) {
          out.print(ref.getPKColList(",\n  primary key (", "[COL_NAME]", ", ", ")"));
        } %>
      )

  - name: load
    load: work

  - name: check keys
    source:
      sql: |
        select concat_ws(', ', <?= ref.getTargetColList("case when [COL_NAME] is null then 'NULL' else concat_ws('', [COL_NAME]) end", ", ", "UK") ?>) as repeated
        from <?= work ?>
        group by <?= key ?>
        having count(*) > 1
        limit 1
    script: |
      throw "the flow has the key " + ref.getColList("[COL_HEADING]", ", ", "UK") + " = " + ref.getColumn("repeated") + " more than once"
        + "\n  make it unique, or say with order_by which row wins";

  - name: find NULL keys
    when: <?= exists && ref.getMatch("t", "w", "UK") != ref.getMatch("t", "w", "UK", nulls) ?>
    source:
      sql: select 1 as found from <?= work ?> where <?= ref.getTargetColList("[COL_NAME] is null", " or ", "UK") ?> limit 1
    script: nulls = "NULL";

  # Rows are met in the order of their key, which writes each page once. PostgreSQL would rather hash the whole target.
  - name: plan by key
    when: <$= exists && nulls != "NULL" && ref.getInfo("DEST_TECHNO_NAME").equalsIgnoreCase("postgresql") $>
    sql: |
      set local enable_hashjoin = off;
      set local jit = off;
      select set_config('work_mem', greatest(pg_size_bytes(current_setting('work_mem')) / 1024, 65536)::text, true)

  - name: delete
    when: <$= deletes != "keep" && ref.getMode("REJECTED") != "unknown" $>
    sql: |
      <? String flag = ref.getTargetColList("[COL_NAME]", "", "DELETED"); ?>
      <? if (deletes == "soft") { ?>update <?= target ?> set <?= flag ?> = true
      where not <?= flag ?> and <? } else { ?>delete from <?= target ?>
      where <? } ?><$= gone() $>

  - name: compare
    script: |
      <?
      String changes = ref.getTargetColList(t + "[COL_NAME] = w.[COL_NAME]", ", ", "UPD");
      String changed = ref.getChanged("t", "w", "UPD");
      if (!flag.isEmpty()) {
        changes += (changes.isEmpty() ? "" : ", ") + t + flag + " = false";
        changed = "(t." + flag + (changed.isEmpty() ? "" : " or " + changed) + ")";
      }
      String columns = "(" + ref.getTargetColList("[COL_NAME]", ", ", "INS") + (flag.isEmpty() ? "" : ", " + flag) + ")" + ref.getTarget("OVERRIDING");
      String values = ref.getTargetColList("w.[COL_NAME]", ", ", "INS") + (flag.isEmpty() ? "" : ", false");
      // One MERGE reads the target once, where an UPDATE and an INSERT read it twice. It does not count its inserts apart.
      boolean merges = ref.getTarget("MERGES") && !changes.isEmpty();
      long before = 0;
      ?>

  - name: update
    when: <?= exists && !merges && !changes.isEmpty() ?>
    sql: |
      <?= update(changes) ?>
      where <$= ref.getMatch("t", "w", "UK", nulls) $>
        and <?= changed ?>

  - name: count before
    when: <?= merges ?>
    source:
      sql: select pg_stat_get_xact_tuples_inserted('<?= target ?>'::regclass) as inserts
    script: before = Long.parseLong(ref.getColumn("inserts"));

  - name: apply
    sql: |
      <? if (merges) { ?>merge into <?= target ?> as t
      using (select * from <?= work ?> order by <?= key ?>) as w on <$= ref.getMatch("t", "w", "UK", nulls) $>
      when matched and <?= changed ?>
        then update set <?= changes ?>
      when not matched
        then insert <?= columns ?> values (<?= values ?>)<? } else { ?>insert into <?= target ?> <?= columns ?>
      select <?= values ?>
      from <?= work ?> as w<? if (exists) { ?>
      where not exists (select 1 from <?= target ?> as t where <$= ref.getMatch("t", "w", "UK", nulls) $>)<? } } ?>

  - name: count after
    when: <?= merges ?>
    source:
      sql: select pg_stat_get_xact_tuples_inserted('<?= target ?>'::regclass) as inserts
    script: ref.setNbInsert(Long.parseLong(ref.getColumn("inserts")) - before);

  - name: plan freely
    when: <?= exists && ref.getInfo("DEST_TECHNO_NAME").equalsIgnoreCase("postgresql") ?>
    sql: set local enable_hashjoin = default

  # An index is built faster over rows that are already there.
  - name: add key
    when: <?= ref.getTarget("KEY_LATER") && !ref.getTarget("EXISTS") && !ref.getPKColList("[COL_NAME]", "").isEmpty() ?>
    sql: alter table <%= ref.getTable("L", "NEW_NAME", "A") %> add primary key (<%= ref.getPKColList("[COL_NAME]", ", ") %>)

  - name: index key
    when: <?= !exists ?>
    sql: <?= ref.getMode("KEY_INDEX") ?>
