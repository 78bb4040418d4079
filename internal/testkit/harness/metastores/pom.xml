<?xml version="1.0" encoding="UTF-8"?>
<!-- Names what Java Paimon needs, besides its own jars, to reach Hive, PostgreSQL and MariaDB. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>paimonfs</groupId>
  <artifactId>metastores-harness</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration>
          <outputDirectory>${jars}</outputDirectory>
          <artifactItems>
            <artifactItem><groupId>org.apache.hive</groupId><artifactId>hive-exec</artifactId><version>3.1.3</version></artifactItem>
            <artifactItem><groupId>org.apache.hive</groupId><artifactId>hive-standalone-metastore</artifactId><version>3.1.3</version></artifactItem>
            <artifactItem><groupId>org.apache.thrift</groupId><artifactId>libfb303</artifactId><version>0.9.3</version></artifactItem>
            <artifactItem><groupId>org.postgresql</groupId><artifactId>postgresql</artifactId><version>42.7.4</version></artifactItem>
            <artifactItem><groupId>com.mysql</groupId><artifactId>mysql-connector-j</artifactId><version>8.4.0</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
