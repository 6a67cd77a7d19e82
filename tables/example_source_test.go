package tables_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/fabriclake/fabriclake/tables"
)

func ExampleReader() {
	lh, remove := lakehouse()
	defer remove()

	export := strings.NewReader("Ward Code;Opened\n007;01/02/2026\n")
	src := tables.Reader("wards.csv", export, &tables.FileOptions{DateOrder: tables.DayFirst}) // or tables.File(path, …)
	result := must(lh.Tables.Write(ctx, "wards", src, nil))
	fmt.Println(result.Columns)
	// Output: [{Ward_Code string true} {Opened date true}]
}

func ExampleSeq2() {
	lh, remove := lakehouse()
	defer remove()

	renumbered := func(yield func(Order, error) bool) {
		for order, err := range tables.Read[Order](ctx, lh.Tables, "orders", nil) {
			order.ID *= 2
			if !yield(order, err) {
				return
			}
		}
	}
	fmt.Println(must(lh.Tables.Write(ctx, "renumbered", tables.Seq2(renumbered), nil)).Rows, "rows")
	// Output: 3 rows
}

func ExampleSQL() {
	lh, remove := lakehouse()
	defer remove()

	db := must(sql.Open("pgx", os.Getenv("DATABASE_URL"))) // or any other driver that the program imports
	defer db.Close()
	rows := must(db.QueryContext(ctx, "SELECT code, name FROM wards")) // Write closes them, and checks their error.
	result := must(lh.Tables.Write(ctx, "wards", tables.SQL(rows), nil))
	fmt.Println(result.Rows, "rows")
}

func ExampleArrow() {
	lh, remove := lakehouse()
	defer remove()

	schema := arrow.NewSchema([]arrow.Field{{Name: "beds", Type: arrow.PrimitiveTypes.Uint8}}, nil)
	reader := array.NewJSONReader(strings.NewReader(`{"beds": 24}`), schema)
	defer reader.Release()
	fmt.Println(must(lh.Tables.Write(ctx, "wards", tables.Arrow(reader), nil)).Columns)
	// Output: [{beds short true}]
}

func ExampleClient_Stored() {
	lh, remove := lakehouse()
	defer remove()

	must(lh.Files.Write(ctx, "incoming/day.jsonl", strings.NewReader(`{"id": 3, "total": 16}`)))
	src := lh.Tables.Stored("incoming/day.jsonl", nil)
	fmt.Println(must(lh.Tables.Write(ctx, "orders", src, &tables.WriteOptions{UpsertOn: []string{"id"}})).Updated, "updated")
	// Output: 1 updated
}
