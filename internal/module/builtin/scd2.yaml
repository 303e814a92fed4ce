description: Keeps each key's versions, with the time for which each was valid.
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

  # No version ends before it starts, whatever the clocks say.
  - name: close gone
    when: <$= deletes != "keep" && ref.getMode("REJECTED") != "unknown" $>
    sql: |
      <?
      String from = ref.getTargetColList("[COL_NAME]", "", "SCD_START");
      String to = ref.getTargetColList("[COL_NAME]", "", "SCD_END");
      String current = ref.getTargetColList("[COL_NAME]", "", "SCD_FLAG");
      String later(String a, String b) { return "case when " + a + " > " + b + " then " + a + " else " + b + " end"; }
      ?>update <?= target ?> set <?= to ?> = <?= later(ref.getMode("NOW"), from) ?>, <?= current ?> = false
      where <?= to ?> is null and <$= gone() $>

  - name: close changed
    when: <?= exists && !ref.getChanged("t", "w", "SCD_INS").isEmpty() ?>
    sql: |
      <?= update(t + to + " = " + later(ref.getMode("EFFECTIVE"), "t." + from) + ", " + t + current + " = false") ?>
      where <$= ref.getMatch("t", "w", "UK", nulls) $> and t.<?= to ?> is null
        and <?= ref.getChanged("t", "w", "SCD_INS") ?>

  - name: update
    when: <?= exists && !ref.getChanged("t", "w", "SCD_UPD").isEmpty() ?>
    sql: |
      <?= update(ref.getTargetColList(t + "[COL_NAME] = w.[COL_NAME]", ", ", "SCD_UPD")) ?>
      where <$= ref.getMatch("t", "w", "UK", nulls) $> and t.<?= to ?> is null
        and <?= ref.getChanged("t", "w", "SCD_UPD") ?>

  # Every key of the flow that has no open version gets one: from the beginning of time if it is the first, and else
  # no earlier than the last one ended. MariaDB may join to a subquery without an index, so there each key is looked up.
  - name: apply
    sql: |
      <?
      String surrogate = ref.getTargetColList("[COL_NAME]", "", "SCD_SK");
      ?>insert into <?= target ?> (<?= ref.getTargetColList("[COL_NAME]", ", ", "INS") ?>, <?= from ?>, <?= current ?><?= surrogate.isEmpty() ? "" : ", " + surrogate ?>)<?= ref.getTarget("OVERRIDING") ?>
      select <?= ref.getTargetColList("w.[COL_NAME]", ", ", "INS") ?>,
        <? if (exists) { ?>case when millrace_ended is null then <?= ref.getMode("BEGINNING") ?> else <?= later(ref.getMode("EFFECTIVE"), "millrace_ended") ?> end<? } else { ?><?= ref.getMode("BEGINNING") ?><? } ?>,
        true<? if (!surrogate.isEmpty()) { ?>,
        (select coalesce(max(t.<?= surrogate ?>), 0) from <?= target ?> as t)
          + row_number() over (order by <?= ref.getTargetColList("w.[COL_NAME] is null, w.[COL_NAME][BYTEWISE]", ", ", "UK") ?>)<? } ?>
      from <? if (exists && joins) { ?>(
        select w.*, (select max(t.<?= to ?>) from <?= target ?> as t where <$= ref.getMatch("t", "w", "UK", nulls) $>) as millrace_ended
        from <?= work ?> as w
        where not exists (select 1 from <?= target ?> as t where <$= ref.getMatch("t", "w", "UK", nulls) $> and t.<?= to ?> is null)
      ) as w<? } else if (exists) { ?><?= work ?> as w
      left join (
        select <?= ref.getTargetColList("w.[COL_NAME]", ", ", "UK") ?>, max(t.<?= to ?>) as millrace_ended, count(*) - count(t.<?= to ?>) as millrace_open
        from <?= work ?> as w join <?= target ?> as t on <$= ref.getMatch("t", "w", "UK", nulls) $>
        group by <?= ref.getTargetColList("w.[COL_NAME]", ", ", "UK") ?>
      ) as h on <$= ref.getMatch("h", "w", "UK", nulls) $>
      where coalesce(h.millrace_open, 0) = 0<? } else { ?><?= work ?> as w<? } ?>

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
