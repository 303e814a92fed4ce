description: Records how the step before it went.
connection: warehouse
tasks:
  - name: Create table
    sql: create table if not exists audit (step text, status text, inserted integer, message text)
  - name: Record
    sql: |
      insert into audit values (
        '<%= ref.getPrevStepLog("STEP_NAME") %>', '<%= ref.getPrevStepLog("STATUS") %>',
        <%= ref.getPrevStepLog("INSERT_COUNT") %>, '<%= ref.getPrevStepLog("MESSAGE") %>'
      )
