from: "in:C:\data.csv"
