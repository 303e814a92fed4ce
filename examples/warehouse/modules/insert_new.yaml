description: Inserts the rows whose key the target lacks, and leaves the others alone.
options:
  stamp:
    type: boolean
    default: false
    description: Record in loaded_by which run brought each row.
tasks:
  - name: Declare
    script: |
      <%
      boolean stamp = odiRef.getOption("stamp").equals("1");
      String target = odiRef.getTable("L", "TARG_NAME", "A");
      if (odiRef.getColList("[COL_NAME]", ",", "UK").isEmpty()) {
        throw "insert_new needs a key";
      }
      %>

  - name: Create target
    sql: |
      create table if not exists <%= target %> (
        <%= odiRef.getColList("[COL_NAME] [DEST_CRE_DT]", ",\n  ") %>,<% if (stamp) { %>
        loaded_by text,<% } %>
        primary key (<%= odiRef.getColList("[COL_NAME]", ", ", "UK") %>)
      )

  - name: Load flow
    load: work

  - name: Insert new rows
    sql: |
      insert into <%= target %> (<%= odiRef.getColList("[COL_NAME]", ", ", "INS") %><%= stamp ? ", loaded_by" : "" %>)
      select <%= odiRef.getColList("s.[COL_NAME]", ", ", "INS") %><% if (stamp) { %>, '<%= odiRef.getSession("SESS_NO") %>'<% } %>
      from <%= odiRef.getTable("L", "INT_NAME", "W") %> as s
      where not exists (
        select 1 from <%= target %> as t
        where <%= odiRef.getColList("t.[COL_NAME] = s.[COL_NAME]", " and ", "UK") %>
      )
