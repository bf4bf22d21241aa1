"""Layouts modelled on exports of common CRM, ERP and shop systems, and on well-known practice data sets.

Each has the expected case and item fields, its tables as `header: field` pairs, and its date and number formats.
"""

GERMAN_FORMATS = {"dates": "%d.%m.%Y", "decimal": ","}
SOUTHERN_EUROPEAN_FORMATS = {"dates": "%d/%m/%Y", "decimal": ","}
AMERICAN_FORMATS = {"dates": "%m/%d/%Y"}

# name: (case field, item field, layout of the lines, formats)
SINGLE_TABLE_LAYOUTS = {
    "salesforce report": (
        "customer",
        "sku",
        """Opportunity Owner: seller, Account Name: customer, Opportunity Name: order_title,
        Stage: Closed Won/Closed Lost,
        Amount: total, Probability (%): 100/0, Created Date: created, Close Date: date, Product Name: product,
        Product Code: sku, Product Family: category, Quantity: quantity, List Price: price, Total Price: value,
        Industry: sector, Annual Revenue: revenue, Billing Country: country""",
        AMERICAN_FORMATS,
    ),
    "hubspot line items": (
        "customer",
        "sku",
        """Record ID: line_number, Name: product, SKU: sku, Quantity: quantity, Unit price: price, Net price: value,
        Deal Name: order_title, Deal Stage: closedwon/closedlost, Close Date: date, Deal owner: seller,
        Associated Company: customer, Industry: sector, Number of Employees: staff""",
        {"dates": "%Y-%m-%d 14:05"},
    ),
    "dynamics": (
        "customer",
        "product",
        """(Do Not Modify) Opportunity Line: line_guid, (Do Not Modify) Modified On: shipped, Opportunity: order_title,
        Potential Customer (Opportunity) (Opportunity): customer, Existing Product: product, Price Per Unit: price,
        Quantity: quantity, Extended Amount: value, Status (Opportunity) (Opportunity): Won/Lost,
        Actual Close Date (Opportunity) (Opportunity): date""",
        AMERICAN_FORMATS,
    ),
    "business central": (
        "customer_id",
        "product_id",
        """Document No.: order_code, Line No.: position_10, Sell-to Customer No.: customer_id, Type: =Item,
        No.: product_id, Description: product, Quantity: quantity, Unit of Measure Code: unit,
        Unit Price Excl. VAT: price, Amount: value, Posting Date: date, Shipment Date: shipped""",
        {},
    ),
    "sap list": (
        "customer_id",
        "product_id",
        """Client: =100, Sales Document: order_id, Item: position_10, Sales Document Type: =OR, Document Date: date,
        Sold-To Party: customer_id, Name 1: customer, Material: product_id, Material Description: product,
        Material Group: category, Order Quantity: quantity, Sales Unit: unit, Net Value: value, Currency: =EUR,
        Company Code: =1000, Reason for Rejection: /Too expensive""",
        GERMAN_FORMATS,
    ),
    "sap fields": (
        "customer_id",
        "product_id",
        """MANDT: =100, VBELN: order_id, POSNR: position_10, AUDAT: date, KUNNR: customer_id, MATNR: product_id,
        ARKTX: product, MATKL: category, KWMENG: quantity, NETPR: price, NETWR: value, WAERK: =EUR, ABGRU: /Z1""",
        {"dates": "%Y%m%d"},
    ),
    "odoo": (
        "customer",
        "product",
        """Order Reference: order_code^, Customer: customer^, Order Date: date^, Salesperson: seller^,
        Company: =Our Firm^,
        Status: Sales Order/Cancelled^, Total: total^, Order Lines/Product: product, Order Lines/Quantity: quantity,
        Order Lines/Unit Price: price, Order Lines/Subtotal: value""",
        {"dates": "%Y-%m-%d 09:30:00"},
    ),
    "shopify": (
        "email",
        "sku",
        """Name: order_hash, Email: email, Financial Status: paid/refunded^, Paid at: shipped^, Accepts Marketing: =no^,
        Currency: =EUR^, Subtotal: total^, Total: total^, Created at: date, Lineitem quantity: quantity,
        Lineitem name: product, Lineitem price: price, Lineitem sku: sku, Lineitem requires shipping: =true,
        Billing Name: person^, Billing Street: street^, Billing City: city^, Billing Zip: postcode^,
        Billing Country: country^, Vendor: =Our Firm, Id: order_id^""",
        {"dates": "%Y-%m-%d 10:11:12 +0100"},
    ),
    "woocommerce": (
        "email",
        "sku",
        """Order Number: order_id, Order Status: Completed/Cancelled, Order Date: date, First Name (Billing): person,
        City (Billing): city, Email (Billing): email, Order Total Amount: total, SKU: sku, Item #: position,
        Item Name: product, Quantity (- Refund): quantity, Item Cost: price""",
        {},
    ),
    "datev": (
        "customer_id",
        "sku",
        """Belegart: Rechnung/Gutschrift, Belegnummer: order_id, Belegdatum: date, Debitorennummer: customer_id,
        Kundenname: customer, PLZ: postcode, Ort: city, Pos.: position, Artikelnummer: sku, Artikelbezeichnung: product,
        Warengruppe: category, Menge: quantity, Einzelpreis: price, Gesamtpreis: value, Erlöskonto: ledger""",
        GERMAN_FORMATS,
    ),
    "quickbooks": (
        "customer",
        "product",
        """Type: Invoice/Credit Memo, Date: date, Num: order_id, Name: customer, Item: product, Account: ledger,
        Qty: quantity, Sales Price: price, Amount: value""",
        AMERICAN_FORMATS,
    ),
    "xero": (
        "customer",
        "sku",
        """ContactName: customer, EmailAddress: email, POCity: city, InvoiceNumber: order_code, InvoiceDate: date,
        DueDate: shipped, Total: total, InventoryItemCode: sku, Description: product, Quantity: quantity,
        UnitAmount: price, LineAmount: value, AccountCode: =200, TaxAmount: tax, Status: Paid/Voided""",
        {"dates": "%d %b %Y"},
    ),
    "superstore": (
        "customer_code",
        "sku",
        """Row ID: line_number, Order ID: order_code, Order Date: date, Ship Date: shipped, Ship Mode: carrier,
        Customer ID: customer_code, Customer Name: customer, Segment: sector, Country: country, City: city,
        Postal Code: postcode, Product ID: sku, Category: category, Sub-Category: subcategory, Product Name: product,
        Sales: value, Quantity: quantity, Discount: discount, Profit: profit""",
        AMERICAN_FORMATS,
    ),
    "sample sales": (
        "customer",
        "sku",
        """ORDERNUMBER: order_id, QUANTITYORDERED: quantity, PRICEEACH: price, ORDERLINENUMBER: position, SALES: value,
        ORDERDATE: date, STATUS: Shipped/Cancelled, MONTH_ID: month, YEAR_ID: year, PRODUCTLINE: category, MSRP: price,
        PRODUCTCODE: sku, CUSTOMERNAME: customer, PHONE: phone, ADDRESSLINE1: street, CITY: city, POSTALCODE: postcode,
        COUNTRY: country, CONTACTLASTNAME: person""",
        {"dates": "%m/%d/%Y 0:00"},
    ),
    "online retail": (
        "customer_id",
        "sku",
        """InvoiceNo: order_id, StockCode: sku, Description: product, Quantity: quantity, InvoiceDate: date,
        UnitPrice: price, CustomerID: customer_id, Country: country""",
        {"dates": "%m/%d/%Y 8:26"},
    ),
    "supply chain": (
        "customer_number",
        "product_number",
        """Category Name: category, Customer City: city, Customer Id: customer_number, Customer Segment: sector,
        Order Customer Id: customer_number, order date (DateOrders): date, Order Id: order_id,
        Order Item Id: line_number, Order Item Product Price: price, Order Item Quantity: quantity,
        Order Item Total: value, Order Status: COMPLETE/CANCELED, Product Card Id: product_number,
        Product Name: product, shipping date (DateOrders): shipped""",
        AMERICAN_FORMATS,
    ),
    "groceries": (
        "customer_id",
        "product",
        "Member_number: customer_id, Date: date, itemDescription: product",
        {"dates": "%d-%m-%Y"},
    ),
    "ratings": (
        "customer_number",
        "product_number",
        "userId: customer_number, movieId: product_number, rating: position",
        {},
    ),
    "tills": ("order_number", "product", "Date: date, Transaction: order_number, Item: product", {}),
    "licences": (
        "customer",
        "product",
        "Tenant: customer, Vertical: sector, Module: product, Seats: quantity, Start date: date, CSM: seller",
        {},
    ),
    "stores": (
        "customer_code",
        "product",
        "Store: customer_code, Region: country, Service: product, Paid by: carrier",
        {},
    ),
    "fashion": (
        "customer_guid",
        "product_id",
        """t_dat: date, customer_id: customer_guid, article_id: product_id, price: price,
        sales_channel_id: seller_number""",
        {},
    ),
    "coffee shop": (
        "order_id",
        "product_number",
        """transaction_id: order_id, transaction_date: date, transaction_qty: quantity, store_id: seller_number,
        product_id: product_number, unit_price: price, product_category: category, product_detail: product""",
        {},
    ),
    "polish": (
        "customer",
        "product",
        "Faktura: order_code, Nabywca: customer, Data: date, Asortyment: product, Ilość: quantity, Cena: price",
        GERMAN_FORMATS,
    ),
    "french": (
        "customer_code",
        "sku",
        """N° de facture: order_code, Date de facture: date, Code client: customer_code, Raison sociale: customer,
        Secteur d'activité: sector, Code postal: postcode, Réf. article: sku, Désignation: product, Famille: category,
        Qté: quantity, Prix unitaire HT: price, Montant HT: value, Statut: Payée/Annulée, Commercial: seller""",
        SOUTHERN_EUROPEAN_FORMATS,
    ),
    "spanish": (
        "customer_id",
        "sku",
        """Nº pedido: order_id, Fecha: date, Cód. cliente: customer_id, Nombre del cliente: customer, Provincia: city,
        Referencia: sku, Descripción: product, Familia: category, Unidades: quantity, Precio: price, Importe: value,
        Estado: Servido/Anulado""",
        SOUTHERN_EUROPEAN_FORMATS,
    ),
    "italian": (
        "customer_id",
        "sku",
        """Numero documento: order_id, Data documento: date, Codice cliente: customer_id, Ragione sociale: customer,
        Codice articolo: sku, Descrizione articolo: product, Categoria merceologica: category, Q.tà: quantity,
        Prezzo unitario: price, Importo: value, Agente: seller""",
        SOUTHERN_EUROPEAN_FORMATS,
    ),
    "dutch": (
        "customer_id",
        "sku",
        """Factuurnummer: order_id, Factuurdatum: date, Debiteurnummer: customer_id, Klantnaam: customer, Plaats: city,
        Artikelcode: sku, Omschrijving: product, Artikelgroep: category, Aantal: quantity, Stukprijs: price,
        Bedrag: value, Status: Betaald/Geannuleerd""",
        {"dates": "%d-%m-%Y", "decimal": ","},
    ),
}

# name: (case, item, {table: (rows, layout)})
MULTI_TABLE_LAYOUTS = {
    "salesforce objects": (
        "customer_guid",
        "product_guid",
        {
            "Account": ("customers", "Id: customer_guid, Name: customer, Industry: sector, CreatedDate: joined"),
            "Opportunity": (
                "orders",
                """Id: order_guid, AccountId: customer_guid, Name: order_title, IsWon: true/false, Amount: total,
                CloseDate: date, CreatedDate: created, IsDeleted: =false""",
            ),
            "OpportunityLineItem": (
                "lines",
                """Id: line_guid, OpportunityId: order_guid, Product2Id: product_guid, Quantity: quantity,
                UnitPrice: price, TotalPrice: value""",
            ),
            "Product2": ("products", "Id: product_guid, Name: product, ProductCode: sku, Family: category"),
        },
    ),
    "classic models": (
        "customer_id",
        "sku",
        {
            "customers": (
                "customers",
                """customerNumber: customer_id, customerName: customer, phone: phone, city: city, country: country,
                salesRepEmployeeNumber: manager_number, creditLimit: revenue""",
            ),
            "orders": (
                "orders",
                """orderNumber: order_id, orderDate: date, shippedDate: shipped, status: Shipped/Cancelled,
                customerNumber: customer_id""",
            ),
            "orderdetails": (
                "lines",
                """orderNumber: order_id, productCode: sku, quantityOrdered: quantity, priceEach: price,
                orderLineNumber: position""",
            ),
            "products": (
                "products",
                "productCode: sku, productName: product, productLine: category, quantityInStock: stock",
            ),
            "payments": (
                "orders",
                "customerNumber: customer_id, checkNumber: order_code, paymentDate: shipped, amount: total",
            ),
        },
    ),
    "music shop": (
        "customer_number",
        "product_number",
        {
            "Customer": (
                "customers",
                """CustomerId: customer_number, LastName: person, Company: customer, Country: country,
                SupportRepId: manager_number""",
            ),
            "Invoice": (
                "orders",
                """InvoiceId: order_number, CustomerId: customer_number, InvoiceDate: date,
                BillingCountry: country, Total: total""",
            ),
            "InvoiceLine": (
                "lines",
                """InvoiceLineId: line_number, InvoiceId: order_number, TrackId: product_number, UnitPrice: price,
                Quantity: quantity""",
            ),
            "Track": (
                "products",
                "TrackId: product_number, Name: product, GenreId: subcategory_number, Bytes: product_id",
            ),
            "Genre": ("products", "GenreId: subcategory_number, Name: subcategory"),
            "PlaylistTrack": ("lines", "PlaylistId: month, TrackId: product_number"),
            "Employee": ("orders", "EmployeeId: seller_number, LastName: seller"),
        },
    ),
    "warehouse": (
        "customer_number",
        "product_number",
        {
            "DimCustomer": (
                "customers",
                """CustomerKey: customer_number, CustomerAlternateKey: customer_code, YearlyIncome: revenue,
                DateFirstPurchase: joined""",
            ),
            "DimProduct": (
                "products",
                """ProductKey: product_number, ProductSubcategoryKey: subcategory_number,
                EnglishProductName: product, ListPrice: price""",
            ),
            "DimProductSubcategory": (
                "products",
                "ProductSubcategoryKey: subcategory_number, EnglishProductSubcategoryName: subcategory",
            ),
            "FactInternetSales": (
                "lines",
                """ProductKey: product_number, CustomerKey: customer_number, SalesOrderNumber: order_code,
                SalesOrderLineNumber: position, OrderQuantity: quantity, UnitPrice: price, SalesAmount: value,
                TaxAmt: tax, OrderDate: date, ShipDate: shipped""",
            ),
        },
    ),
    "web application": (
        "customer_number",
        "product_number",
        {
            "users": (
                "customers",
                "id: customer_number, name: customer, email: email, country: country, created_at: joined",
            ),
            "orders": (
                "orders",
                "id: order_number, user_id: customer_number, state: complete/canceled, created_at: date",
            ),
            "order_items": (
                "lines",
                "id: line_number, order_id: order_number, product_id: product_number, quantity: quantity",
            ),
            "products": ("products", "id: product_number, title: product, category: category, price: price"),
        },
    ),
    "marketplace": (
        "customer_guid",
        "product_guid",
        {
            "customers_dataset": (
                "orders",
                "customer_id: order_code, customer_unique_id: customer_guid, customer_city: city",
            ),
            "orders_dataset": (
                "orders",
                """order_id: order_guid, customer_id: order_code, order_status: delivered/canceled,
                order_purchase_timestamp: date, order_delivered_customer_date: shipped""",
            ),
            "order_items_dataset": (
                "lines",
                "order_id: order_guid, order_item_id: position, product_id: product_guid, price: price",
            ),
            "products_dataset": (
                "products",
                "product_id: product_guid, product_category_name: category, product_weight_g: stock",
            ),
        },
    ),
    "grocery deliveries": (
        "customer_number",
        "product_number",
        {
            "orders": (
                "orders",
                "order_id: order_id, user_id: customer_number, order_number: month, order_dow: seller_number",
            ),
            "order_products__prior": (
                "lines",
                "order_id: order_id, product_id: product_number, add_to_cart_order: position",
            ),
            "products": ("products", "product_id: product_number, product_name: product, aisle_id: subcategory_number"),
            "aisles": ("products", "aisle_id: subcategory_number, aisle: subcategory"),
        },
    ),
    "rentals": (
        "customer_number",
        "product_number",
        {
            "customer": (
                "customers",
                "customer_id: customer_number, store_id: manager_number, email: email, active: =1",
            ),
            "rental": (
                "lines",
                """rental_id: line_number, rental_date: date, inventory_id: product_id, customer_id: customer_number,
                return_date: shipped, staff_id: seller_number""",
            ),
            "inventory": ("products", "inventory_id: product_id, film_id: product_number"),
            "film": ("products", "film_id: product_number, title: product, rental_rate: price, length: stock"),
        },
    ),
    "bicycle maker": (
        "customer_id",
        "product_id",
        {
            "Sales.Customer": (
                "customers",
                "CustomerID: customer_id, AccountNumber: customer_code, rowguid: customer_guid",
            ),
            "Sales.SalesOrderHeader": (
                "orders",
                """SalesOrderID: order_id, OrderDate: date, DueDate: shipped, Status: =5, SalesOrderNumber: order_code,
                CustomerID: customer_id, SalesPersonID: seller_number, SubTotal: total, rowguid: order_guid""",
            ),
            "Sales.SalesOrderDetail": (
                "lines",
                """SalesOrderID: order_id, SalesOrderDetailID: line_number, OrderQty: quantity, ProductID: product_id,
                UnitPrice: price, UnitPriceDiscount: discount, LineTotal: value, rowguid: line_guid,
                ModifiedDate: shipped""",
            ),
            "Production.Product": (
                "products",
                "ProductID: product_id, Name: product, ProductNumber: sku, ListPrice: price",
            ),
        },
    ),
    "german": (
        "customer_id",
        "sku",
        {
            "Kundenstamm": ("customers", "Nr: customer_id, Firma: customer, Branche: sector, Mitarbeiter: staff"),
            "Aufträge": ("orders", "Auftrag: order_id, Kunde: customer_id, Datum: date, Storniert: nein/ja"),
            "Positionen": ("lines", "Auftrag: order_id, Pos: position, Artikel: sku, Menge: quantity"),
            "Artikelstamm": ("products", "Nr: sku, Bezeichnung: product, Gruppe: category, VK-Preis: price"),
        },
    ),
}
